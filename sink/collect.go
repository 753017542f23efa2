package sink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"patchwork/gossip/wire"
	"patchwork/sink/collection"
)

// firstPageBytes is small, so that even a passing contact brings the newest
// answers. Each further page is twice as large.
const firstPageBytes = 128 << 10

// longestTurn is how long one node's page may keep the other nodes waiting.
const longestTurn = time.Second

// Haul is what one visit brought.
type Haul struct {
	// Gained are the spans of which the collection now knows more.
	Gained []wire.Span
	// Gaps has, by slot, the records that a full store dropped unseen.
	Gaps map[int]wire.Gap
	// Cut has, by slot, why a transfer ended early. The next visit resumes it.
	Cut map[int]error
}

// Add counts a page that [Sink.Pull] has stored.
func (h *Haul) Add(slot int, gained []wire.Span, gap *wire.Gap) {
	if h.Gained = append(h.Gained, gained...); gap != nil {
		h.Gaps[slot] = *gap
	}
}

// Samples counts the samples in the gained spans, each once.
func (h *Haul) Samples() (count int64) {
	var end int64
	for _, span := range slices.SortedFunc(slices.Values(h.Gained), func(a, b wire.Span) int { return cmp.Compare(a.First, b.First) }) {
		count += max(0, span.End()-max(end, span.First))
		end = max(end, span.End())
	}
	return count
}

// Collect pulls what is new from each node that a survey reached. A node that
// fails costs only its own part, and the error is the collection's or ctx's.
func (s *Sink) Collect(ctx context.Context, v Survey) (Haul, error) {
	haul := Haul{Gaps: map[int]wire.Gap{}, Cut: map[int]error{}}
	var mu sync.Mutex
	pull := func(slot int) error {
		return s.Pull(ctx, slot, v.Status[slot], func(gained []wire.Span, gap *wire.Gap) {
			mu.Lock()
			defer mu.Unlock()
			haul.Add(slot, gained, gap)
		})
	}
	for slot, err := range s.inParallel(v.Reached, pull) {
		if errors.As(err, new(collection.Error)) {
			return haul, err
		}
		if err != nil {
			haul.Cut[slot] = err
		}
	}
	return haul, ctx.Err()
}

// Pull takes all that one node has and the sink lacks, newest first, and tells
// stored of each page once it is durable.
func (s *Sink) Pull(ctx context.Context, slot int, status *wire.StatusReply, stored func(gained []wire.Span, gap *wire.Gap)) error {
	endTurn := s.takeTurn()
	err := s.carryHead(ctx, slot, status.Node.Head)
	endTurn()
	if err != nil {
		return err
	}
	for bytes := firstPageBytes; ; bytes = min(2*bytes, wire.MaxPageBytes) {
		cursor, err := s.Collection.Cursor(slot)
		if err != nil {
			return err
		}
		reply, err := s.call(ctx, s.peer(slot), wire.Request{List: &wire.List{Cursor: cursor, Lines: bytes >> 14}})
		if err != nil {
			return err
		}
		index := reply.Index
		if index == nil || len(index.Lines) > wire.MaxPage || len(index.Lines) == 0 && index.Listed.First > 1 {
			return errNoReply
		}
		if len(index.Lines) > 0 || index.Gap != nil {
			gained, err := s.takePage(ctx, slot, index)
			if err != nil {
				return err
			}
			if stored(gained, index.Gap); len(gained) == 0 {
				bytes = wire.MaxPageBytes // another node has given all this, so only the index is moving
			}
		}
		if index.Listed.First <= 1 {
			return nil
		}
	}
}

// takeTurn admits one page at a time, so that what comes from one node is not also
// asked of the next. A node that falls silent in mid-page forfeits its turn, which
// at worst fetches that page twice.
func (s *Sink) takeTurn() (end func()) {
	s.transfer.Lock()
	unlock := sync.OnceFunc(s.transfer.Unlock)
	timer := time.AfterFunc(longestTurn, unlock)
	return func() {
		timer.Stop()
		unlock()
	}
}

func (s *Sink) takePage(ctx context.Context, slot int, index *wire.Index) ([]wire.Span, error) {
	defer s.takeTurn()()
	if err := s.takeModels(ctx, slot, index.Lines); err != nil {
		return nil, err
	}
	picks, err := s.Collection.Lacks(index.Lines)
	if err != nil {
		return nil, err
	}
	page := collection.Page{Slot: slot, Index: index, Records: make(map[uint64]wire.Record, len(picks))}
	if len(picks) > 0 {
		reply, err := s.call(ctx, s.peer(slot), wire.Request{Fetch: picks})
		if err != nil {
			return nil, err
		}
		if len(reply.Records) != len(picks) {
			return nil, errNoReply
		}
		for i, pick := range picks {
			page.Records[pick.Write] = reply.Records[i]
		}
	}
	return s.Collection.Add(page)
}

// takeModels fetches the heads that a page's latents were answered with, since an
// old latent may be readable by no other.
func (s *Sink) takeModels(ctx context.Context, slot int, lines []wire.Summary) error {
	seen := map[wire.Hash]bool{}
	for _, line := range lines {
		if line.Read.Len() == 0 || seen[line.Model] {
			continue
		}
		seen[line.Model] = true
		// If the node has lost that head, the sink still has its answers.
		if err := s.takeModel(ctx, slot, line.Model); err != nil && !errors.As(err, new(Refusal)) {
			return err
		}
	}
	return nil
}
