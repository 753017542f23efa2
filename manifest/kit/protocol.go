package kit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/gossip/lockstep"
	"patchwork/gossip/relay"
	"patchwork/gossip/rows"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/learner/models"
	"patchwork/learner/silo"
	"patchwork/manifest"
	"patchwork/topology"
)

// FeatureProtocol returns what each node of a mesh runs under a resolved method. The
// daemon and the lab both ask here, so they cannot come to differ. The task is the
// scene's [dataset.Scene.ForecastTask].
func FeatureProtocol(
	m manifest.Method, scene dataset.Scene, task *forecast.Task, nodes int, seed uint64,
) gossip.Method {
	if m.Traits().Lockstep {
		return lockstep.Method{Plan: lockstep.Plan{
			Method: m.Name, Task: scene.Target.Task(), Seed: seed, Latent: m.Latent, Hidden: m.Hidden, Depth: m.Depth,
			Gossip: m.Gossip, Rule: lockstep.Averaging(cmp.Or(m.Rule, manifest.Rules[0])),
			Fault: topology.Fault{Kind: m.TrainFault, Rate: m.TrainRate},
		}}
	}
	recipe := learner.Recipe{Task: scene.Target.Task(), Nodes: nodes, Latent: m.Latent, Hidden: m.Hidden, Seed: seed}
	recipe.FixedLookback = scene.FixedLookback
	return relay.Method{Recipe: recipe, Forecast: task, Trainers: m.Trainers, Hops: m.Hops}
}

// One training row in so many is kept for validation. More such rows score and
// calibrate a model more exactly, and leave fewer to learn from. A few thousand are
// enough, so a large set gives up a smaller share.
const (
	heldOneIn      = 10
	largeHeldOneIn = 20
	largeSet       = 40_000
)

// Held marks the training rows that are kept for validation. The lockstep methods
// keep the share that their paper kept.
func Held(m manifest.Method, scene dataset.Scene, targets []float32) []bool {
	switch {
	case m.Traits().Lockstep:
		return scene.Held(targets, lockstep.HeldOneIn)
	case len(targets) >= largeSet:
		return scene.Held(targets, largeHeldOneIn)
	}
	return scene.Held(targets, heldOneIn)
}

// Protocol returns what each node runs.
func (d *Dealt) Protocol(m manifest.Method, seed uint64) rows.Method {
	return rowsProtocol(d.Pool, m, d.Set.Scene, d.Set.Whole(), d.counts(), seed)
}

// Protocol returns what each of the mesh's nodes runs.
func Protocol(m *manifest.Manifest) gossip.Method {
	if !m.Method.Traits().OwnRows {
		return FeatureProtocol(m.Method, m.Scene, m.ForecastTask(), len(m.Nodes), m.Seed)
	}
	return rowsProtocol(m.Pool, m.Method, m.Scene, m.Nodes[0].View, m.SiloCounts(), m.Seed)
}

func rowsProtocol(
	p *manifest.Pool, m manifest.Method, scene dataset.Scene, view dataset.View, silos []manifest.Silo, seed uint64,
) rows.Method {
	var total int64
	for _, counts := range silos {
		total += counts.Train - counts.Held
	}
	recipe := silo.Recipe{
		Task: scene.Target.Task(), Model: m.Model, Mean: p.TargetMean, Spread: p.TargetSpread,
		Scaling:   learner.Scaling{Width: scene.Blank(view).Width, Mean: p.Mean, Spread: p.Spread},
		Aggregate: m.Aggregate, Rows: int(total / int64(max(len(silos), 1))), Seed: seed,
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
		recipe.Input.Columns = append(recipe.Input.Columns, slices.Repeat([]int{1}, scene.Blank(view).Details)...)
	}
	return rows.Method{Recipe: recipe}
}

// checkPool checks that the method's model can be built for a view, and fed through the pool.
func checkPool(p *manifest.Pool, m manifest.Method, scene dataset.Scene, view dataset.View) error {
	recipe := rowsProtocol(p, m, scene, view, nil, 0).Recipe
	if _, err := models.New(m.Model, recipe.Input, recipe.Task.Outputs()); err != nil {
		return fmt.Errorf("`model`: %w", err)
	}
	infinite := func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }
	notPositive := func(v float32) bool { return !(v > 0) } // A NaN is not positive.
	fits := recipe.Scaling.Inputs() == recipe.Input.Rows() && len(p.Mean) == len(p.Spread)
	badColumn := slices.ContainsFunc(p.Mean, infinite) || slices.ContainsFunc(p.Spread, notPositive)
	badTarget := recipe.Task.Numeric() && notPositive(p.TargetSpread)
	if !fits || badColumn || badTarget {
		return errors.New("pool: it does not fit the nodes' view: restore the lines that init wrote")
	}
	return nil
}
