package kit

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"patchwork/dataset"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/topology"
)

// DefaultSilos is the number of nodes in a mesh split by rows, unless it is given.
const DefaultSilos = 4

// Dealt is a data set whose rows are dealt out over the nodes. One node's share is its silo.
type Dealt struct {
	// Set is what Silos index. Its training and test rows may differ from those of the set that was given.
	Set   *dataset.Set
	Silos []dataset.Silo
	// Held has, by slot, whether each of its training rows is for validation.
	Held [][]bool
	Pool *manifest.Pool
}

// deal splits a set by rows under a resolved method.
func deal(m manifest.Method, set *dataset.Set, nodes int, seed uint64) (*Dealt, error) {
	set, silos, err := set.Partition(nodes, m.Skew, seed)
	if err != nil {
		return nil, err
	}
	d := &Dealt{Set: set, Silos: silos, Held: make([][]bool, nodes), Pool: &manifest.Pool{Steps: set.Steps}}
	var learned []int
	validation := learner.NewTally(learner.Task{})
	for slot, rows := range silos {
		// Each node picks its validation rows from its own rows alone.
		targets := make([]float32, len(rows.Train))
		for i, row := range rows.Train {
			targets[i] = set.Train.Targets[row]
		}
		d.Held[slot] = Held(m, set.Scene, targets)
		for i, row := range rows.Train {
			if d.Held[slot][i] {
				validation.Add(set.Train.Targets[row], 0)
			} else {
				learned = append(learned, row)
			}
		}
	}
	if set.Scene.Image == nil {
		scaling := learner.FitScaling(set.Train.Readings(set.Whole()), learned)
		d.Pool.Mean, d.Pool.Spread = scaling.Mean, scaling.Spread
	}
	if set.Scene.Target.Task().Numeric() {
		scaling := learner.FitScaling(learner.Readings{Width: 1, Values: set.Train.Targets}, learned)
		d.Pool.TargetMean, d.Pool.TargetSpread = scaling.Mean[0], scaling.Spread[0]
		d.Pool.Variation = validation.Variation
	}
	return d, checkPool(d.Pool, m, set.Scene, set.Whole())
}

// counts returns how many rows each slot has.
func (d *Dealt) counts() []manifest.Silo {
	counts := make([]manifest.Silo, len(d.Silos))
	for slot, rows := range d.Silos {
		counts[slot] = manifest.Silo{Train: int64(len(rows.Train)), Test: int64(len(rows.Test))}
		for _, held := range d.Held[slot] {
			if held {
				counts[slot].Held++
			}
		}
	}
	return counts
}

// cutSilo writes the rows that a slot was dealt.
func (d *Dealt) cutSilo(file data, slot int) error {
	train, test, view := d.Set.Train.Pick(d.Silos[slot].Train), d.Set.Test.Pick(d.Silos[slot].Test), d.Set.Whole()
	return file.write(train.Targets, d.Silos[slot].Test, train.Chunks(view), test.Chunks(view))
}

// redeal deals a set as the mesh's rows were dealt at first.
func redeal(m *manifest.Manifest, set *dataset.Set) (*Dealt, error) {
	d, err := deal(m.Method, set, len(m.SiloCounts()), m.Seed)
	switch {
	case err != nil:
		return nil, err
	case manifest.Digest(d.Pool) != manifest.Digest(m.Pool):
		return nil, errors.New("the data's columns have other means or spreads than the mesh's")
	case !slices.Equal(d.counts(), m.SiloCounts()):
		return nil, errors.New("the data gives the nodes other numbers of rows than the mesh's")
	}
	return d, nil
}

// siloTestRows is [Kit.TestRows] for a silo's file.
func (d data) siloTestRows(from, count int) (r learner.Readings, others topology.Set, err error) {
	numbers, err := d.testNumbers()
	if err != nil {
		return r, nil, err
	}
	first, _ := slices.BinarySearch(numbers, from)
	end, _ := slices.BinarySearch(numbers, from+count)
	r, err = d.readings(d.header.Train+int64(first), int64(end-first))
	if err != nil {
		return r, nil, err
	}
	// A row of zeros is appended, and picked for each row that the node lacks.
	if r.Pixels != nil {
		r.Pixels = append(r.Pixels, make([]uint8, r.Width)...)
	} else {
		r.Values = append(r.Values, make([]float32, r.Width)...)
	}
	picks := slices.Repeat([]int{end - first}, count)
	others = topology.Full(count)
	for row, number := range numbers[first:end] {
		picks[number-from] = row
		others.Remove(number - from)
	}
	return r.Pick(picks), others, nil
}

// describeSilos is [Describe] for a mesh split by rows.
func describeSilos(w io.Writer, m *manifest.Manifest, set *dataset.Set) error {
	set, _, err := set.Partition(len(m.SiloCounts()), m.Method.Skew, m.Seed)
	if err != nil {
		return err
	}
	set.Describe(w, nil, nil)
	text := fmt.Sprintf("\nEach node trains the whole %s on rows of its own (skew: %s):\n",
		m.Method.Model, m.Method.Skew)
	for slot, counts := range m.SiloCounts() {
		text += fmt.Sprintf("  %s: %d for training, %d for validation, %d for testing\n",
			m.Nodes[slot].Name, counts.Train-counts.Held, counts.Held, counts.Test)
	}
	_, err = io.WriteString(w, text)
	return err
}
