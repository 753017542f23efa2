package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// silentMeshPatience is how long Train goes on looking when no node answers.
const silentMeshPatience = 30 * time.Second

// Stage is how far a run has come, over all nodes in reach.
type Stage struct {
	Phase wire.Phase
	// Done is the share of that phase that is over.
	Done float64
}

// Trained is the outcome of a run.
type Trained struct {
	Run uint64
	// Survey is the mesh as the run left it.
	Survey Survey
	// Holders answer with the run's model. It learned from the data of Covers, and
	// Trainers did the work. Islands that trained apart are taken together.
	Holders, Covers, Trainers topology.Set
}

// Train orders a run, and returns when every node in reach holds its model. With
// no settings it joins a run that is under way. Cancelling ctx stops only the watching.
func (s *Sink) Train(ctx context.Context, order wire.Order, show func(Stage)) (Trained, error) {
	if err := order.Validate(); err != nil {
		return Trained{}, err
	}
	v, err := s.gather(ctx)
	if err != nil {
		return Trained{}, err
	}
	order.Run = v.nextRun(order == wire.Order{})
	for heard := time.Now(); ; {
		if err := s.giveOrder(ctx, v, order); err != nil {
			return Trained{}, err
		}
		if v.Reached.Len() > 0 {
			heard = time.Now()
			stage, over := v.stage(order.Run)
			if over {
				return v.outcome(order.Run)
			}
			show(stage)
		} else if time.Since(heard) > silentMeshPatience {
			return Trained{}, fmt.Errorf("the run goes on when the nodes are back, but for now %w", v.Err())
		}
		if err := Pause(ctx, 2*s.pollPeriod()); err != nil {
			return Trained{}, err
		}
		v = s.Survey(ctx, s.Folder.Manifest.Members())
	}
}

func (v Survey) nextRun(join bool) uint64 {
	var ordered, finished uint64
	underWay := false
	for slot := range v.Reached.All() {
		node := v.Status[slot].Node
		ordered, finished = max(ordered, node.Ordered), max(finished, node.Progress.Run, node.Progress.Training)
		underWay = underWay || node.Ordered > node.Progress.Run && node.Progress.Phase != wire.Starved && !node.Report.Unfit
	}
	if join && underWay && !v.anyHolds(ordered) {
		return ordered
	}
	return max(ordered, finished) + 1
}

func (v Survey) anyHolds(run uint64) bool {
	for slot := range v.Reached.All() {
		if v.Reports[slot].Run >= run {
			return true
		}
	}
	return false
}

// giveOrder tells each node that has not heard, which covers every island and
// every node that comes back. It fails only if all refuse.
func (s *Sink) giveOrder(ctx context.Context, v Survey, order wire.Order) error {
	errs := s.inParallel(v.Reached, func(slot int) error {
		if v.Status[slot].Node.Ordered >= order.Run {
			return nil
		}
		_, err := s.call(ctx, s.peer(slot), wire.Request{Train: &order})
		return err
	})
	var refusal error
	for slot := range v.Reached.All() {
		if !errors.As(errs[slot], new(Refusal)) {
			return nil
		}
		refusal = fmt.Errorf("%s: %w", s.name(slot), errs[slot])
	}
	return refusal
}

// stage sums up a run. It is over when each node that can hold its model does, is
// idle, and agrees with its neighbours.
func (v Survey) stage(run uint64) (stage Stage, over bool) {
	over = true
	var starved topology.Set // in a large mesh only the crew can tell
	for slot := range v.Reached.All() {
		if node := v.Status[slot].Node; node.Ordered >= run && node.Progress.Phase == wire.Starved && v.Manifest.Method.Traits().SharedHead {
			starved.Merge(node.Island)
		}
	}
	count, done := map[wire.Phase]float64{}, map[wire.Phase]float64{}
	for slot := range v.Reached.All() {
		node := v.Status[slot].Node
		phase := node.Progress.Phase
		if node.Ordered < run {
			phase = wire.Fitting
		}
		count[phase]++
		done[phase] += node.Progress.Done
		if node.Report.Unfit || phase == wire.Starved || starved.Has(slot) {
			continue
		}
		over = over && phase == wire.Idle && node.Progress.Run >= run && !node.Fetching && v.agrees(slot, run)
	}
	nodes := float64(v.Reached.Len())
	switch {
	case count[wire.Fitting] > 0:
		return Stage{wire.Fitting, 1 - count[wire.Fitting]/nodes}, over
	case count[wire.Training] > 0:
		return Stage{wire.Training, done[wire.Training] / count[wire.Training]}, over
	case count[wire.Gathering] > 0:
		return Stage{wire.Gathering, 1 - (count[wire.Gathering]-done[wire.Gathering])/nodes}, over
	}
	return Stage{wire.Waiting, count[wire.Idle] / nodes}, over
}

// agrees reports whether the rest of a node's island, in reach or not, has come
// as far as it has.
func (v Survey) agrees(slot int, run uint64) bool {
	node := v.Status[slot].Node
	for other := range node.Island.Intersect(v.Manifest.Members()).All() {
		report := v.Reports[other]
		if report != nil && !report.Unfit && (report.Run < run || report.Training > 0 || node.Head != nil && report.Model != node.Report.Model) {
			return false
		}
	}
	return true
}

func (v Survey) outcome(run uint64) (Trained, error) {
	result := Trained{Run: run, Survey: v}
	for slot, report := range v.Reports {
		if report != nil && report.Run >= run {
			result.Holders.Add(slot)
		}
	}
	for slot := range result.Holders.Intersect(v.Reached).All() {
		progress := v.Status[slot].Node.Progress
		result.Run = max(result.Run, progress.Run)
		result.Covers.Merge(progress.Covers)
		result.Trainers.Merge(progress.Trainers)
	}
	if result.Holders.Len() > 0 {
		return result, nil
	}
	for slot := range v.Reached.All() {
		for _, warning := range v.Reports[slot].Health.Warnings {
			if warning.Code == wire.WarnData || warning.Code == wire.WarnStore {
				return result, fmt.Errorf("no node could train; %s says: %s", v.Manifest.Nodes[slot].Name, warning.Cause)
			}
		}
	}
	return result, errors.New(`no node in reach has labelled readings to learn from: give some with "patchwork sink label"`)
}
