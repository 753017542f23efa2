package manifest

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/learner"
	"patchwork/learner/models"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// DefaultSilos is the number of nodes in a mesh split by rows, unless it is given.
const DefaultSilos = 4

// Pool is what the nodes of a mesh split by rows must agree on before they can
// average a model. It is measured once, over all their training rows together.
type Pool struct {
	Steps        int       `toml:"steps,omitempty" comment:"The steps in a window of time."`
	Mean         []float32 `toml:"mean,omitempty" comment:"How each column is standardised."`
	Spread       []float32 `toml:"spread,omitempty"`
	TargetMean   float32   `toml:"target_mean,omitempty" comment:"The same for a numeric target."`
	TargetSpread float32   `toml:"target_spread,omitempty"`
	Variation    float64   `toml:"variation,omitempty" comment:"The target's sum of squares in all validation rows."`
}

// Silo counts one node's rows in a mesh split by rows. Held of Train are for validation.
type Silo struct {
	Train int64 `toml:"train"`
	Held  int64 `toml:"held"`
	Test  int64 `toml:"test"`
}

// Dealt is a set dealt out by rows.
type Dealt struct {
	// Set is the one that Silos index, which may be split anew.
	Set   *dataset.Set
	Silos []dataset.Silo
	// Held has, by slot, whether each of its training rows is for validation.
	Held [][]bool
	Pool *Pool
}

// deal splits a set by rows under a resolved method.
func (m Method) deal(set *dataset.Set, nodes int, seed uint64) (*Dealt, error) {
	set, silos, err := set.Partition(nodes, m.Skew, seed)
	if err != nil {
		return nil, err
	}
	d := &Dealt{Set: set, Silos: silos, Held: make([][]bool, nodes), Pool: &Pool{Steps: set.Steps}}
	var learned []int
	validation := learner.NewTally(learner.Task{})
	for slot, rows := range silos {
		// A node holds out of its own rows by itself, since it names them to nobody.
		targets := make([]float32, len(rows.Train))
		for i, row := range rows.Train {
			targets[i] = set.Train.Targets[row]
		}
		d.Held[slot] = m.Held(set.Scene, targets)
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
	return d, d.Pool.validate(m, set.Scene, set.Whole())
}

func (d *Dealt) silo(slot int) Silo {
	counts := Silo{Train: int64(len(d.Silos[slot].Train)), Test: int64(len(d.Silos[slot].Test))}
	for _, held := range d.Held[slot] {
		if held {
			counts.Held++
		}
	}
	return counts
}

// Protocol returns what each node runs.
func (d *Dealt) Protocol(m Method, seed uint64) gossip.Rows {
	silos := make([]Silo, len(d.Silos))
	for slot := range silos {
		silos[slot] = d.silo(slot)
	}
	return d.Pool.protocol(m, d.Set.Scene, d.Set.Whole(), silos, seed)
}

// Protocol returns what each of the mesh's nodes runs.
func (m *Manifest) Protocol() gossip.Method {
	if m.Pool == nil {
		return m.Method.Protocol(m.Scene, len(m.Nodes), m.Seed)
	}
	return m.Pool.protocol(m.Method, m.Scene, m.Nodes[0].View, m.siloCounts(), m.Seed)
}

// Silos returns the nodes that were dealt rows of their own, revoked or not.
func (m *Manifest) Silos() (slots topology.Set) {
	for slot, node := range m.Nodes {
		if node.Silo != nil {
			slots.Add(slot)
		}
	}
	return slots
}

// siloCounts returns the counts of the nodes that were dealt rows, which come before any added since.
func (m *Manifest) siloCounts() (silos []Silo) {
	for _, node := range m.Nodes {
		if node.Silo != nil {
			silos = append(silos, *node.Silo)
		}
	}
	return silos
}

func (p *Pool) protocol(m Method, scene dataset.Scene, view dataset.View, silos []Silo, seed uint64) gossip.Rows {
	var rows int64
	for _, counts := range silos {
		rows += counts.Train - counts.Held
	}
	recipe := silo.Recipe{
		Task: scene.Target.Task(), Model: m.Model, Mean: p.TargetMean, Spread: p.TargetSpread,
		Scaling:   learner.Scaling{Width: scene.Blank(view).Width, Mean: p.Mean, Spread: p.Spread},
		Aggregate: m.Aggregate, Rows: int(rows / int64(max(len(silos), 1))), Seed: seed,
	}
	switch {
	case scene.Image != nil:
		recipe.Input.Image = *scene.Image
	case p.Steps != 0:
		recipe.Input.Steps, recipe.Input.Features = p.Steps, recipe.Scaling.Width/p.Steps
	default:
		for _, column := range view.Columns {
			recipe.Input.Columns = append(recipe.Input.Columns, max(len(column.Categories), 1))
		}
	}
	return gossip.Rows{Recipe: recipe}
}

// validate checks that the method's model can be built for a view, and fed through the pool.
func (p *Pool) validate(m Method, scene dataset.Scene, view dataset.View) error {
	recipe := p.protocol(m, scene, view, nil, 0).Recipe
	if _, err := models.New(m.Model, recipe.Input, recipe.Task.Outputs()); err != nil {
		return fmt.Errorf("--model: %w", err)
	}
	infinite := func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }
	if recipe.Scaling.Inputs() != recipe.Input.Rows() || len(p.Mean) != len(p.Spread) || slices.ContainsFunc(p.Mean, infinite) ||
		slices.ContainsFunc(p.Spread, func(v float32) bool { return !(v > 0) }) || recipe.Task.Numeric() && !(p.TargetSpread > 0) {
		return errors.New("pool: it does not fit the nodes' view: restore the lines that init wrote")
	}
	return nil
}

func (m *Manifest) validateSilos() error {
	if rows := m.Method.Split == "rows"; rows != (m.Pool != nil) || rows != (m.Nodes[0].Silo != nil) {
		return errors.New("a pool and silos go with a split by rows, and with no other: restore the lines that init wrote")
	}
	for _, node := range m.Nodes {
		if s := node.Silo; s != nil && (m.Pool == nil || min(s.Held, s.Test) < 0 || s.Held > s.Train || s.Train > m.Rows.Train || s.Test > m.Rows.Test) {
			return fmt.Errorf("node %q: its silo does not fit the mesh's rows: restore the line that init wrote", node.Name)
		}
	}
	if m.Pool == nil {
		return nil
	}
	if m.Live != nil {
		return errors.New("live readings are parts of one scene, and nodes split by rows each see another: use --split features")
	}
	return m.Pool.validate(m.Method, m.Scene, m.Nodes[0].View)
}

// cutSilo writes the rows that a slot was dealt.
func (d *Dealt) cutSilo(file data, slot int) error {
	train, test, view := d.Set.Train.Pick(d.Silos[slot].Train), d.Set.Test.Pick(d.Silos[slot].Test), d.Set.Whole()
	return file.write(train.Targets, d.Silos[slot].Test, train.Chunks(view), test.Chunks(view))
}

// redeal deals a set as the mesh's rows were dealt at first.
func (m *Manifest) redeal(set *dataset.Set) (*Dealt, error) {
	d, err := m.Method.deal(set, len(m.siloCounts()), m.Seed)
	if err == nil && digest(d.Pool) != digest(m.Pool) {
		err = errors.New("the data's columns do not measure as the mesh's did")
	}
	for slot, counts := range m.siloCounts() {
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
func (m *Manifest) DescribeSilos(w io.Writer, set *dataset.Set) error {
	set, _, err := set.Partition(len(m.siloCounts()), m.Method.Skew, m.Seed)
	if err != nil {
		return err
	}
	set.Describe(w, nil, nil)
	text := fmt.Sprintf("\nEach node trains the whole %s on rows of its own (skew: %s):\n", m.Method.Model, m.Method.Skew)
	for slot, counts := range m.siloCounts() {
		text += fmt.Sprintf("  %s: %d for training, %d for validation, %d for testing\n", m.Nodes[slot].Name, counts.Train-counts.Held, counts.Held, counts.Test)
	}
	_, err = io.WriteString(w, text)
	return err
}
