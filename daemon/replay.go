package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

const (
	// faultySpan is how many samples share one draw of an injected fault. It is half the batch size of the paper that
	// package lockstep names, and keeps a score on 10,000 samples steady to about half a percent.
	faultySpan = 32
	// maxReplays caps the replays that a node remembers. It plays a forgotten one again.
	maxReplays = 64
)

// replays keeps track of the test rows that sinks have had the node play. It belongs to the loop.
type replays struct {
	// played are the stretches of rows that the present node was last given.
	played  []wire.Span
	waiters []waiter
}

// waiter is a request that waits for its spans to settle.
type waiter struct {
	spans []wire.Span
	until time.Time
	done  chan struct{}
}

func (r *replays) waiting() bool { return len(r.waiters) > 0 }

// await returns a channel that is closed once some spans have settled, or [wire.ReplayWait] has passed.
func (r *replays) await(spans []wire.Span) <-chan struct{} {
	w := waiter{spans: spans, until: time.Now().Add(wire.ReplayWait), done: make(chan struct{})}
	r.waiters = append(r.waiters, w)
	return w.done
}

// wake ends the waits that are over.
func (r *replays) wake(node *gossip.Node) {
	r.waiters = slices.DeleteFunc(r.waiters, func(w waiter) bool {
		over := settled(node, w.spans) || time.Now().After(w.until)
		if over {
			close(w.done)
		}
		return over
	})
}

// abandon ends every wait, and forgets what has been played. It is for a node that is being replaced.
func (r *replays) abandon() {
	for _, w := range r.waiters {
		close(w.done)
	}
	*r = replays{}
}

func settled(node *gossip.Node, spans []wire.Span) bool {
	// The last span is the last to settle, so asking backwards fails soonest.
	for _, span := range slices.Backward(spans) {
		if !node.Settled(span) {
			return false
		}
	}
	return true
}

// replay plays the node's test rows, unless it has them in play already. It acknowledges only what is on disk.
func (d *daemon) replay(ctx context.Context, replay wire.Replay) (*wire.Replayed, error) {
	m := d.manifest.Load()
	if err := checkReplay(replay, m); err != nil {
		return nil, err
	}
	spans := cutSpans(m.Rows.Train+int64(replay.From), replay.Count, replay.Fault)
	rows := wire.Span{First: spans[0].First, Count: replay.Count, Take: spans[0].Take}
	inPlay := false
	err := d.do(ctx, func() error {
		inPlay = replay.Again && slices.Contains(d.replays.played, rows)
		return nil
	})
	var plays []gossip.Play
	if err == nil && !inPlay {
		plays, err = d.readPlays(replay, spans)
	}
	if err != nil {
		return nil, err
	}

	var over <-chan struct{}
	err = d.do(ctx, func() error {
		for _, play := range plays {
			d.node.Play(play)
		}
		if !inPlay {
			kept := d.replays.played[max(0, len(d.replays.played)-maxReplays+1):]
			d.replays.played = append(kept, rows)
		}
		over = d.replays.await(spans)
		return nil
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-over:
		return d.replayed(ctx, rows, spans)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func checkReplay(replay wire.Replay, m *manifest.Manifest) error {
	available := min(m.Rows.Test-int64(replay.From), wire.MaxReplay)
	if replay.From < 0 || replay.Count < 1 || int64(replay.Count) > available {
		return fmt.Errorf("cannot play %d of the %d test rows from row %d", replay.Count, m.Rows.Test, replay.From)
	}
	if replay.Fault != nil {
		return replay.Fault.Validate(len(m.Nodes))
	}
	return nil
}

// readPlays reads a replay's rows from the kit, and cuts them into its spans.
func (d *daemon) readPlays(replay wire.Replay, spans []wire.Span) ([]gossip.Play, error) {
	readings, others, err := d.kit.TestRows(replay.From, replay.Count)
	if err != nil {
		return nil, err
	}
	readings = d.manifest.Load().Nodes[d.kit.Slot].View.Conform(readings)
	plays := make([]gossip.Play, len(spans))
	for i, span := range spans {
		offset := int(span.First - spans[0].First)
		plays[i] = gossip.Play{Span: span, Players: replay.Players, Fault: replay.Fault}
		if readings.Width > 0 {
			plays[i].Readings = readings.Slice(offset, offset+span.Count)
		}
		for row := range span.Count {
			if others.Has(offset + row) {
				plays[i].Others.Add(row)
			}
		}
	}
	return plays, nil
}

// replayed says how a replay stands, and makes its answers durable if it has settled.
func (d *daemon) replayed(ctx context.Context, rows wire.Span, spans []wire.Span) (*wire.Replayed, error) {
	var result wire.Replayed
	err := d.do(ctx, func() error {
		// A node that has been replaced since it was given the rows has not played them.
		result.Settled = slices.Contains(d.replays.played, rows) && settled(d.node, spans)
		result.Links = d.node.Status().Report.Links
		return nil
	})
	holds := make([][]int, len(spans))
	for i, span := range spans {
		holds[i] = slices.Collect(d.store.Have(span).All())
	}
	result.Holds = wire.HashOf(wire.Marshal(holds))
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
		spans = append(spans, wire.Span{First: first, Count: int(next - first), Take: take})
		first = next
	}
	return spans
}
