package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// faultySpan is how many samples share one draw of an injected fault. Half the
// paper's batch keeps a score on 10,000 samples steady to about half a percent.
const faultySpan = 32

// maxReplays caps the replays that a node remembers. It plays a forgotten one again.
const maxReplays = 64

// waiter is a replay that waits for its spans to settle.
type waiter struct {
	spans []wire.Span
	until time.Time
	done  chan struct{}
}

func (w waiter) settled(node *gossip.Node) bool {
	// The last span is the last to settle, so asking backwards fails soonest.
	for _, span := range slices.Backward(w.spans) {
		if !node.Settled(span) {
			return false
		}
	}
	return true
}

// wake reports whether the wait is over, and if so ends it.
func (w waiter) wake(node *gossip.Node) bool {
	over := w.settled(node) || time.Now().After(w.until)
	if over {
		close(w.done)
	}
	return over
}

// replay plays the node's test rows, and acknowledges only what is on disk.
func (d *daemon) replay(ctx context.Context, replay wire.Replay) (*wire.Replayed, error) {
	m := d.manifest.Load()
	if replay.From < 0 || replay.Count < 1 || replay.Count > wire.MaxReplay || int64(replay.Count) > m.Rows.Test-int64(replay.From) {
		return nil, fmt.Errorf("cannot play %d of the %d test rows from row %d", replay.Count, m.Rows.Test, replay.From)
	}
	first := m.Rows.Train + int64(replay.From)
	spans := cutSpans(first, replay.Count, replay.Fault)
	rows := wire.Span{First: first, Count: replay.Count, Take: spans[0].Take}
	var player *gossip.Node
	err := d.do(ctx, func() error {
		// The node that was given the rows may since have been restarted.
		player, replay.Again = d.node, replay.Again && slices.Contains(d.replays, rows)
		if replay.Fault != nil {
			return replay.Fault.Validate(len(m.Nodes))
		}
		return nil
	})
	var readings learner.Readings
	var others topology.Set
	if err == nil && !replay.Again {
		readings, others, err = d.kit.TestRows(replay.From, replay.Count)
	}
	if err != nil {
		return nil, err
	}

	w := waiter{spans: spans, until: time.Now().Add(wire.ReplayWait), done: make(chan struct{})}
	err = d.do(ctx, func() error {
		if d.waiters = append(d.waiters, w); replay.Again {
			return nil
		}
		d.replays = append(d.replays[max(0, len(d.replays)-maxReplays+1):], rows)
		for _, span := range w.spans {
			play := gossip.Play{Span: span, Players: replay.Players, Fault: replay.Fault}
			if readings.Width > 0 {
				play.Readings = readings.Slice(int(span.First-first), int(span.End()-first))
			}
			for row := range span.Count {
				if others.Has(int(span.First-first) + row) {
					play.Others.Add(row)
				}
			}
			d.node.Play(play)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-w.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	var result wire.Replayed
	err = d.do(ctx, func() error {
		holds := make([][]int, len(w.spans))
		for i, span := range w.spans {
			holds[i] = slices.Collect(d.store.Have(span).All())
		}
		result = wire.Replayed{Settled: d.node == player && w.settled(d.node), Holds: wire.HashOf(wire.Marshal(holds)), Links: d.node.Status().Report.Links}
		return nil
	})
	if err == nil && result.Settled {
		err = d.store.Flush()
	}
	return &result, err
}

// cutSpans cuts at multiples of the span size, so that replays which overlap
// mostly meet in the same spans.
func cutSpans(first int64, count int, fault *topology.Fault) []wire.Span {
	size, take := int64(wire.MaxSpan), uint64(0)
	if fault != nil {
		size, take = faultySpan, fault.Seed|1
	}
	var spans []wire.Span
	for end := first + int64(count); first < end; {
		next := min(end, (first/size+1)*size)
		spans, first = append(spans, wire.Span{First: first, Count: int(next - first), Take: take}), next
	}
	return spans
}
