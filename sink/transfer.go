package sink

import (
	"context"
	"slices"
	"sync"
	"time"

	"patchwork/gossip/wire"
	"patchwork/sink/collection"
)

const (
	// stepBytesPerLine sets how many records are listed at once. A line takes under half
	// of this, so a short contact spends most of its time on the records themselves.
	stepBytesPerLine = 128
	// maxCursorRanges caps the ranges of a cursor that a request carries. Each contact that
	// is cut short adds one, and a request that had them all could outlast a contact.
	maxCursorRanges = 4
	// minTurnTimeout is the least that one node's step may keep the other nodes waiting.
	// A node that takes longer loses its turn, which at worst fetches its records twice.
	minTurnTimeout = time.Second
	// relistPeriod is how often a drained node is asked for new records while heads are
	// still coming. It trades fresh answers against the time that the heads take.
	relistPeriod = 10 * time.Second
)

// Receipt is what one stored step of a transfer brought.
type Receipt struct {
	collection.Added
	// Gap tells of records that the node's full store dropped before the sink saw them.
	Gap *wire.Gap
	// Restored means that the node's store has been put back to an earlier state.
	Restored bool
	// Left counts the node's writes that the sink has still not seen, after a step of records.
	Left uint64
	// Head is the share of the node's head that the sink has, after a step that brought a
	// chunk of it. It is zero after any other step.
	Head float64
}

// Pull takes all that one node has and the sink lacks, and tells stored of each step
// once that is durable.
//
// The most valuable comes first, in case the contact is short. That is the newest
// records, since they hold the node's answers. Then older records take turns with chunks
// of heads. Last, the node gets the sink's head if that is better than its own.
func (s *Sink) Pull(ctx context.Context, slot int, status *wire.StatusReply, stored func(Receipt)) error {
	records := recordFetch{sink: s, slot: slot, stored: stored}
	heads := headFetch{sink: s, slot: slot, stored: stored, offered: status.Node.Head, failed: map[wire.Hash]bool{}}
	defer heads.endTurn()
	// idleUntil is zero while the node has records to give.
	var idleUntil time.Duration
	for {
		if s.now() >= idleUntil {
			drained, err := records.step(ctx)
			if err != nil {
				return err
			}
			idleUntil = 0
			if drained {
				idleUntil = s.now() + relistPeriod
			}
		}
		busy, err := heads.step(ctx, idleUntil-s.now())
		if err != nil {
			return err
		}
		if !busy && idleUntil > 0 {
			return s.giveHead(ctx, slot, status.Node)
		}
	}
}

// PullNewest takes one step of a node's newest records, without asking for its status. A
// moving sink opens each contact with it, so that even the shortest one brings an answer.
// It reports whether the node replied at all.
func (s *Sink) PullNewest(ctx context.Context, slot int, stored func(Receipt)) (replied bool, err error) {
	records := recordFetch{sink: s, slot: slot, stored: stored}
	_, err = records.step(ctx)
	return records.index != nil || isRefusal(err), err
}

// recordFetch is the part of a transfer that fetches records from the node.
type recordFetch struct {
	sink   *Sink
	slot   int
	stored func(Receipt)

	// index answers cursor. Its Lines are those that have not been stored yet.
	cursor   wire.Cursor
	index    *wire.Index
	restored bool
}

// step stores the newest records that the sink lacks, as many as suit the link. It
// reports whether the node then has no more.
func (f *recordFetch) step(ctx context.Context) (drained bool, err error) {
	if f.index == nil || len(f.index.Lines) == 0 {
		if err := f.list(ctx); err != nil {
			return false, err
		}
		if len(f.index.Lines) == 0 && f.index.Listed.First <= 1 && f.index.Gap == nil && !f.restored {
			return true, nil
		}
	}
	pace := f.sink.links.pace(f.sink.peer(f.slot))
	release, err := f.sink.recordTurn.borrow(ctx, max(minTurnTimeout, 2*pace.stepTime))
	if err != nil {
		return false, err
	}
	defer release()
	page, err := f.sink.Collection.Plan(f.slot, f.index.Lines, pace.stepBytes())
	if err != nil {
		return false, err
	}
	if len(page.Picks) > 0 {
		reply, err := f.sink.call(ctx, f.sink.peer(f.slot), wire.Request{Fetch: page.Picks})
		if err != nil {
			return false, err
		}
		if len(reply.Records) != len(page.Picks) {
			return false, errNoReply
		}
		page.Fill(reply.Records)
	}
	return f.store(page)
}

// list asks the node for its next page of records.
func (f *recordFetch) list(ctx context.Context) (err error) {
	f.cursor, err = f.sink.Collection.Cursor(f.slot)
	if err != nil {
		return err
	}
	// The request claims to have seen every write below floor, in place of the older ranges.
	list, floor := wire.List{Cursor: f.cursor}, uint64(1)
	if excess := len(f.cursor.Seen) - maxCursorRanges; excess > 0 {
		list.Cursor.Seen = slices.Clone(f.cursor.Seen[excess:])
		floor = list.Cursor.Seen[0].First
		list.Cursor.Seen[0].First = 1
	}
	list.Lines = min(f.sink.links.pace(f.sink.peer(f.slot)).stepBytes()/stepBytesPerLine, wire.MaxPage)
	reply, err := f.sink.call(ctx, f.sink.peer(f.slot), wire.Request{List: &list})
	if err != nil {
		return err
	}
	index := reply.Index
	if index == nil || len(index.Lines) > wire.MaxPage || (len(index.Lines) == 0 && index.Listed.First > 1) {
		return errNoReply
	}
	index.Listed.First = max(index.Listed.First, min(floor, index.Common+1))
	f.index = index
	f.restored = index.Store == f.cursor.Store && index.Common < f.cursor.Last()
	return nil
}

// store adds a page to the collection, with the cursor that covers it.
func (f *recordFetch) store(page *collection.Page) (drained bool, err error) {
	f.index.Lines = f.index.Lines[page.Finished():]
	covered := *f.index
	if len(covered.Lines) > 0 {
		covered.Listed.First = covered.Lines[0].Write + 1
		covered.Gap = nil
	}
	cursor := f.cursor.With(&covered)
	added, err := f.sink.Collection.Add(page, cursor)
	if err != nil {
		return false, err
	}
	receipt := Receipt{Added: added, Gap: covered.Gap, Restored: f.restored, Left: covered.Listed.Last}
	for _, seen := range cursor.Seen {
		receipt.Left -= seen.Last + 1 - seen.First
	}
	f.restored = false
	f.stored(receipt)
	return len(covered.Lines) == 0 && covered.Listed.First <= 1, nil
}

// turn admits one holder at a time.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take waits for the turn, and returns false if ctx ends first.
func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) tryTake() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t turn) release() { <-t }

// borrow takes the turn until release is called or the timeout has passed.
func (t turn) borrow(ctx context.Context, timeout time.Duration) (release func(), err error) {
	if !t.take(ctx) {
		return nil, ctx.Err()
	}
	once := sync.OnceFunc(t.release)
	timer := time.AfterFunc(timeout, once)
	return func() {
		timer.Stop()
		once()
	}, nil
}
