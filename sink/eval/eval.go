// Package eval scores a mesh. In one that is split by rows, it asks each node to score a model on its own validation
// rows, and merges the tallies. In one that is split by features, it scores the collected answers against labels that
// came later. It sees no reading, and changes nothing in the mesh.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"patchwork/gossip/rows"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/shapley"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

// shapleyOrders is how many orders of joining are sampled, which for four nodes is all of them.
// It trades noise against time, since each coalition costs every node a pass over its validation rows.
const shapleyOrders = 24

// Evaluation is one model's score on the validation rows of the nodes that hold it.
type Evaluation struct {
	Manifest *manifest.Manifest
	Model    wire.Hash
	// Tally merges those of Scored.
	Tally  learner.Tally
	Scored topology.Set
	// Missing has, by slot, why a node that has rows of its own is not among Scored.
	Missing []error
}

// Evaluate has each node of a mesh split by rows score the mesh's best model. Tallies
// of different models are never merged: a node that holds another counts as missing.
func Evaluate(ctx context.Context, s *sink.Sink) (Evaluation, error) {
	if !s.Folder.Manifest.Method.Traits().OwnRows {
		return Evaluation{}, errors.New("only the nodes of a mesh split by rows can score a model by themselves")
	}
	v, err := s.Gather(ctx)
	if err != nil {
		return Evaluation{}, err
	}
	m, best := v.Manifest, v.BestHead()
	if best == nil {
		return Evaluation{}, sink.ErrNotTrained
	}
	e := Evaluation{Manifest: m, Model: best.Body, Tally: learner.NewTally(m.Scene.Target.Task())}
	tallies := make([]learner.Tally, len(m.Nodes))
	e.Missing = s.InParallel(m.Silos(), func(slot int) (err error) {
		switch {
		case !m.Members().Has(slot):
			return errors.New("revoked")
		case !v.Reached.Has(slot):
			return errors.New("does not answer")
		}
		tallies[slot], err = score(ctx, s, slot, nil, e.Model)
		return err
	})
	for slot := range m.Silos().All() {
		if e.Missing[slot] == nil {
			e.Scored.Add(slot)
			e.Tally.Merge(tallies[slot])
		}
	}
	if ctx.Err() == nil && e.Tally.Samples == 0 {
		return e, errors.New("no node in reach has validation rows and the model: revive more nodes")
	}
	return e, ctx.Err()
}

func assess(ctx context.Context, s *sink.Sink, slot int, question rows.Assessment) (rows.Assessed, error) {
	answer, err := s.Ask(ctx, slot, wire.Marshal(question))
	if err != nil {
		return rows.Assessed{}, err
	}
	return wire.Unmarshal[rows.Assessed](answer)
}

// score has a node score some weights, or with none its installed model, which must be the given one.
func score(ctx context.Context, s *sink.Sink, slot int, weights []float32, model wire.Hash) (learner.Tally, error) {
	m := s.Folder.Manifest
	answer, err := assess(ctx, s, slot, rows.Assessment{Weights: weights})
	switch {
	case err != nil:
		return learner.Tally{}, err
	case answer.Model != model:
		return learner.Tally{}, errors.New("holds another model")
	case !fits(answer.Tally, m.Scene.Target.Task(), m.Nodes[slot].Silo.Held):
		return learner.Tally{}, errors.New("sent a malformed tally")
	}
	return answer.Tally, nil
}

// fits reports whether a tally could be one of a node with so many validation rows.
func fits(t learner.Tally, task learner.Task, rows int64) bool {
	var counted int64
	for _, count := range t.Confusion {
		counted += count
		if count < 0 || count > rows {
			return false
		}
	}
	sums := []float64{math.Abs(t.Mean), t.Variation, t.SquaredErrors, t.AbsoluteErrors}
	isAbsurd := func(sum float64) bool { return !(sum >= 0 && sum < 1e300) }
	return t.Task == task && len(t.Confusion) == task.Classes*task.Classes && t.Samples >= 0 && t.Samples <= rows &&
		(task.Numeric() || counted == t.Samples) && !slices.ContainsFunc(sums, isAbsurd)
}

// Shapley returns, by slot, the values of an evaluation's scored nodes for a first
// stage of training. Each trains alone from the seed's weights, and a coalition is
// worth the score of its mean on the validation rows of all of them. If one drops
// out it fails, since scores of different coverage cannot be compared.
func Shapley(ctx context.Context, s *sink.Sink, e Evaluation) ([]float64, error) {
	method, _ := kit.Protocol(e.Manifest).(rows.Method) // Only such a mesh has an evaluation.
	first, err := silo.NewModel(method.Recipe, nil)
	if err != nil {
		return nil, err
	}
	if size := 4 * len(first.Weights()); size > wire.MaxOffer {
		return nil, fmt.Errorf("a model of %d MB does not fit in a request: "+
			`use "patchwork lab impact" for its Shapley values`, size>>20)
	}
	everyone := func(visit func(slot int) error) {
		for slot, failure := range s.InParallel(e.Scored, visit) {
			if failure != nil {
				err = cmp.Or(err, fmt.Errorf("%s: %w", e.Manifest.Nodes[slot].Name, failure))
			}
		}
	}
	updates := make([]silo.Update, len(e.Manifest.Nodes))
	everyone(func(slot int) error {
		answer, err := assess(ctx, s, slot, rows.Assessment{Audition: true})
		if err != nil {
			return err
		}
		updates[slot] = answer.Update
		if len(answer.Update.Weights) != len(first.Weights()) || answer.Update.Rows < 1 {
			return errors.New("sent malformed weights")
		}
		return nil
	})
	values := shapley.Values(e.Scored, shapleyOrders, e.Manifest.Seed, func(coalition topology.Set) float64 {
		if err != nil {
			return 0
		}
		weights, tallies := silo.Mean(first.Weights(), updates, coalition), make([]learner.Tally, len(updates))
		everyone(func(slot int) (err error) {
			tallies[slot], err = score(ctx, s, slot, weights, wire.Hash{})
			return err
		})
		merged := learner.NewTally(method.Recipe.Task)
		for _, tally := range tallies {
			merged.Merge(tally)
		}
		return merged.Score()
	})
	return values, err
}
