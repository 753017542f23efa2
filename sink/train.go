package sink

import (
	"context"
	"fmt"
	"time"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// silentMeshTimeout is how long Train goes on looking when no node answers. It outlasts
	// a reboot, and is short enough for somebody who is watching.
	silentMeshTimeout = time.Minute
	// Waiting for silent nodes holds up a poll. So Train asks them again only after
	// redialRests times as long as it last took to ask them.
	redialRests = 8
)

// Train orders a run, and returns when every node in reach has done all that it can about
// it. With no settings it joins a run that is under way. Cancelling ctx stops only the
// watching. The outcome says whether every node got the model.
func (s *Sink) Train(ctx context.Context, order wire.Order, show func(Stage)) (Trained, error) {
	if err := order.Validate(); err != nil {
		return Trained{}, err
	}
	v, err := s.Gather(ctx)
	if err != nil {
		return Trained{}, err
	}
	order.Run = v.nextRun(s.lastRun(ctx, v), order == wire.Order{})
	members, heard := v.Manifest.Members(), time.Now()
	gauge := runGauge{run: order.Run}
	// asked are the nodes that the last poll called, and redial is when to call the silent again.
	var asked topology.Set
	var redial time.Time
	for {
		if err := s.giveOrder(ctx, v, order); err != nil {
			return Trained{}, err
		}
		over := v.Reached.Len() > 0 && v.runIsOver(order.Run)
		switch {
		case over && asked.Covers(members):
			return v.outcome(order.Run)
		case v.Reached.Len() > 0:
			heard = time.Now()
			show(gauge.stage(v))
		case time.Since(heard) > silentMeshTimeout:
			return Trained{}, fmt.Errorf("the run goes on when the nodes are back, but for now %w", v.Err())
		}
		if !over {
			if err := Pause(ctx, s.Rest(v.Reached)); err != nil {
				return Trained{}, err
			}
		}
		start := time.Now()
		if over || v.Reached.Len() == 0 || v.Reached.Covers(members) || start.After(redial) {
			asked = members
			v = s.poll(ctx, asked)
			redial = time.Now().Add(redialRests * time.Since(start))
		} else {
			asked = v.Reached
			v = s.poll(ctx, asked)
		}
	}
}

// nextRun returns the number of a new run. With join, it returns that of the run that is
// under way, if there is one. It passes over nodes that claim a run which cannot have
// followed from the last order that the operator is known to have signed.
func (v Survey) nextRun(signed uint64, join bool) uint64 {
	var started, installed uint64
	ordered, underWay := signed, uint64(0)
	for slot := range v.Reached.All() {
		node := v.Status[slot].Node
		if max(node.Ordered, node.Progress.Training, node.Progress.Run) > signed+wire.MaxOwnRuns {
			continue
		}
		ordered = max(ordered, node.Ordered)
		started = max(started, node.Progress.Training)
		installed = max(installed, node.Progress.Run)
		if node.Ordered > node.Progress.Run && node.Progress.Phase != wire.Starved && !node.Report.Unfit {
			underWay = max(underWay, node.Ordered)
		}
	}
	if join && installed < underWay && underWay == ordered {
		return ordered
	}
	return max(ordered, started, installed) + 1
}

// giveOrder tells each node that has not heard, which covers every island and
// every node that comes back. It fails only if all refuse.
func (s *Sink) giveOrder(ctx context.Context, v Survey, order wire.Order) error {
	item := wire.SignAsSink(s.key, wire.KindOrder, order.Run, wire.Marshal(order))
	errs := s.InParallel(v.Reached, func(slot int) error {
		if v.Status[slot].Node.Ordered >= order.Run {
			return nil
		}
		_, err := s.call(ctx, s.peer(slot), wire.Request{Offer: &item})
		return err
	})
	var refusal error
	for slot := range v.Reached.All() {
		if !isRefusal(errs[slot]) {
			return nil
		}
		refusal = fmt.Errorf("%s: %w", s.name(slot), errs[slot])
	}
	return refusal
}
