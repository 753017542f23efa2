package kit

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"patchwork/manifest"

	"patchwork/dataset"
	"patchwork/learner"
	"patchwork/topology"
)

// DefaultSilos is the number of nodes in a mesh split by rows, unless it is given.
const DefaultSilos = 4

// Dealt is a set dealt out by rows.
type Dealt struct {
	// Set is the one that Silos index, which may be split anew.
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
		// A node holds out of its own rows by itself, since it names them to nobody.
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
		d.Pool.TargetMean, d.Pool.TargetSpread, d.Pool.Variation = scaling.Mean[0], scaling.Spread[0], validation.Variation
	}
	return d, checkPool(d.Pool, m, set.Scene, set.Whole())
}

func (d *Dealt) silo(slot int) manifest.Silo {
	counts := manifest.Silo{Train: int64(len(d.Silos[slot].Train)), Test: int64(len(d.Silos[slot].Test))}
	for _, held := range d.Held[slot] {
		if held {
			counts.Held++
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
	if err == nil && manifest.Digest(d.Pool) != manifest.Digest(m.Pool) {
		err = errors.New("the data's columns do not measure as the mesh's did")
	}
	for slot, counts := range m.SiloCounts() {
		if err == nil && d.silo(slot) != counts {
			err = errors.New("the data does not deal as the mesh's did")
		}
	}
	return d, err
}

// SiloRows is TestRows for a mesh split by rows. The rows that other nodes hold
// are all zeros, and others has their places among those returned.
func (k *Kit) SiloRows(from, count int) (r learner.Readings, others topology.Set, err error) {
	numbers, err := k.data.testNumbers()
	if err != nil {
		return r, nil, err
	}
	first, _ := slices.BinarySearch(numbers, from)
	end, _ := slices.BinarySearch(numbers, from+count)
	if r, err = k.TestRows(first, end-first); err != nil {
		return r, nil, err
	}
	// The row after the node's own is the blank one.
	if r.Pixels != nil {
		r.Pixels = append(r.Pixels, make([]uint8, r.Width)...)
	} else {
		r.Values = append(r.Values, make([]float32, r.Width)...)
	}
	picks, others := slices.Repeat([]int{end - first}, count), topology.Full(count)
	for row, number := range numbers[first:end] {
		picks[number-from] = row
		others.Remove(number - from)
	}
	return r.Pick(picks), others, nil
}

// DescribeSilos writes what was understood of the set that the mesh was made from, and how it was dealt.
func DescribeSilos(m *manifest.Manifest, w io.Writer, set *dataset.Set) error {
	set, _, err := set.Partition(len(m.SiloCounts()), m.Method.Skew, m.Seed)
	if err != nil {
		return err
	}
	set.Describe(w, nil, nil)
	text := fmt.Sprintf("\nEach node trains the whole %s on rows of its own (skew: %s):\n", m.Method.Model, m.Method.Skew)
	for slot, counts := range m.SiloCounts() {
		text += fmt.Sprintf("  %s: %d for training, %d for validation, %d for testing\n", m.Nodes[slot].Name, counts.Train-counts.Held, counts.Held, counts.Test)
	}
	_, err = io.WriteString(w, text)
	return err
}
