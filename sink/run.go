package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Stage is how far a run has come, over all nodes in reach.
type Stage struct {
	Phase wire.Phase
	// Done is the share of that phase that is over.
	Done float64
}

// runGauge measures one run's progress from one survey to the next.
type runGauge struct {
	run uint64
	// modelBytes is the most that a node has had left to fetch since the training ended.
	modelBytes int
}

// stage sums up the run by the phase that the mesh is waiting on.
func (g *runGauge) stage(v Survey) Stage {
	count, done := map[wire.Phase]float64{}, map[wire.Phase]float64{}
	for slot := range v.Reached.All() {
		node := v.Status[slot].Node
		if node.Ordered < g.run {
			count[wire.Fitting]++
			continue
		}
		count[node.Progress.Phase]++
		done[node.Progress.Phase] += node.Progress.Done
	}
	// A node that is not in the phase counts as having passed it.
	overAll := func(phase wire.Phase) Stage {
		return Stage{Phase: phase, Done: 1 - (count[phase]-done[phase])/float64(v.Reached.Len())}
	}
	// Only the crew trains, and on a slow link only the crew gathers.
	overThoseIn := func(phase wire.Phase) Stage { return Stage{Phase: phase, Done: done[phase] / count[phase]} }
	switch {
	case count[wire.Fitting] > 0:
		return overAll(wire.Fitting)
	case count[wire.Training] > 0:
		return overThoseIn(wire.Training)
	case count[wire.Gathering] > 0:
		return overThoseIn(wire.Gathering)
	}
	return Stage{Phase: wire.Waiting, Done: g.spread(v)}
}

// spread returns the share of the run's model that the reached nodes have, on average.
func (g *runGauge) spread(v Survey) float64 {
	for slot := range v.Reached.All() {
		g.modelBytes = max(g.modelBytes, v.Status[slot].Node.Unfetched)
	}
	var sum float64
	for slot := range v.Reached.All() {
		switch node := v.Status[slot].Node; {
		case node.Unfetched > 0:
			sum += 1 - float64(node.Unfetched)/float64(g.modelBytes)
		case node.Progress.Run >= g.run:
			sum++
		}
	}
	return sum / float64(v.Reached.Len())
}

// runIsOver reports whether each reached node that can hold a run's model holds it, is
// idle, and agrees with the rest of its island.
func (v Survey) runIsOver(run uint64) bool {
	var unable topology.Set
	for slot := range v.Reached.All() {
		node := v.Status[slot].Node
		starved := node.Ordered >= run && node.Progress.Phase == wire.Starved
		if starved || node.Report.Unfit {
			unable.Add(slot)
		}
		// In a large mesh only the crew can tell that its island has no labelled readings.
		if starved && v.Manifest.Method.Traits().SharedHead {
			unable.Merge(node.Island)
		}
	}
	for slot := range v.Reached.Minus(unable).All() {
		node := v.Status[slot].Node
		holds := node.Progress.Phase == wire.Idle && node.Progress.Run >= run
		if !holds || node.Fetching || !v.islandAgrees(slot, run) {
			return false
		}
	}
	return true
}

// islandAgrees reports whether the rest of a node's island, in reach or not, has come
// as far as it has.
func (v Survey) islandAgrees(slot int, run uint64) bool {
	node := v.Status[slot].Node
	// Nodes that train in lockstep pass no model on, so waiting would not make them agree.
	converges := !v.Manifest.Method.Traits().Lockstep
	for other := range node.Island.Intersect(v.Manifest.Members()).All() {
		report := v.Reports[other]
		if report == nil || report.Unfit {
			continue
		}
		if report.Run < run || report.Training > 0 || (converges && report.Model != node.Report.Model) {
			return false
		}
	}
	return true
}

// Trained is the outcome of a run.
type Trained struct {
	Run uint64
	// Models has the run's model, or one for each island that trained apart. The one with
	// the most holders is first.
	Models []TrainedModel
	// Failure says why some node in reach holds none of them, and is nil if all do.
	Failure error
}

// TrainedModel is a model that a run has made.
type TrainedModel struct {
	Hash wire.Hash
	// Holders answer with it. It learned from the data of Covers, and Trainers did the work.
	Holders, Covers, Trainers topology.Set
}

// outcome describes a run that is over. It fails if the run has made no model.
func (v Survey) outcome(run uint64) (Trained, error) {
	result := Trained{Run: run}
	var without topology.Set
	for slot := range v.Reached.All() {
		progress := v.Status[slot].Node.Progress
		if progress.Run < run {
			without.Add(slot)
			continue
		}
		if slices.ContainsFunc(result.Models, func(m TrainedModel) bool { return m.Holders.Has(slot) }) {
			continue
		}
		model := TrainedModel{Hash: progress.Model, Covers: progress.Covers, Trainers: progress.Trainers}
		for other, report := range v.Reports {
			if report != nil && report.Run >= run && report.Model == model.Hash {
				model.Holders.Add(other)
			}
		}
		result.Run = max(result.Run, progress.Run)
		result.Models = append(result.Models, model)
	}
	slices.SortStableFunc(result.Models, func(a, b TrainedModel) int {
		return cmp.Compare(b.Holders.Len(), a.Holders.Len())
	})
	if len(result.Models) == 0 {
		return result, fmt.Errorf("no node could train: %w", v.whyUntrained(without))
	}
	if without.Len() > 0 {
		names := strings.Join(v.Manifest.Names(without), ", ")
		result.Failure = fmt.Errorf("%s got no new model: %w", names, v.whyUntrained(without))
	}
	return result, nil
}

// whyUntrained returns the most telling cause that some reached nodes give for having no new model.
func (v Survey) whyUntrained(slots topology.Set) error {
	cause := errors.New(`they have no labelled readings to learn from: give some with "patchwork sink label"`)
	if v.Manifest.Scene.Forecast != nil {
		cause = errors.New("they have too few readings to learn from: send more, and the mesh will train itself")
	}
	for slot := range slots.All() {
		name, report := v.Manifest.Nodes[slot].Name, v.Reports[slot]
		for _, warning := range report.Health.Warnings {
			if warning.Code == wire.WarnData || warning.Code == wire.WarnStore {
				return fmt.Errorf("%s says: %s", name, warning.Cause)
			}
		}
		if report.Unfit {
			cause = fmt.Errorf("the run failed on %s: see its log", name)
		}
	}
	return cause
}
