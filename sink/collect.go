package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"patchwork/gossip/wire"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// Haul is what one visit brought. Its maps go by slot.
type Haul struct {
	// Gained are the spans of which the collection now knows more.
	Gained []wire.Span
	// Gaps has the records that a full store dropped before the sink saw them.
	Gaps map[int]wire.Gap
	// Malformed counts the records that the sink refused.
	Malformed map[int]int
	// Restored are the nodes whose stores have been put back to an earlier state.
	Restored topology.Set
	// Cut has why a transfer ended early. The next visit resumes it.
	Cut map[int]error
	// Head is the share of the last head to be fetched that has arrived, or zero.
	Head float64
}

// NewHaul returns the haul of a visit that has brought nothing yet.
func NewHaul() Haul {
	return Haul{Gaps: map[int]wire.Gap{}, Malformed: map[int]int{}, Cut: map[int]error{}}
}

// Add counts a step that [Sink.Pull] has stored.
func (h *Haul) Add(slot int, receipt Receipt) {
	h.Gained = append(h.Gained, receipt.Gained...)
	if receipt.Gap != nil {
		h.Gaps[slot] = *receipt.Gap
	}
	if receipt.Malformed > 0 {
		h.Malformed[slot] += receipt.Malformed
	}
	if receipt.Head > 0 {
		h.Head = receipt.Head
	}
	if receipt.Restored {
		h.Restored.Add(slot)
	}
}

// Samples counts the samples in the gained spans, each once.
func (h *Haul) Samples() (count int64) {
	byStart := func(a, b wire.Span) int { return cmp.Compare(a.First, b.First) }
	var end int64
	for _, span := range slices.SortedFunc(slices.Values(h.Gained), byStart) {
		count += max(0, span.End()-max(end, span.First))
		end = max(end, span.End())
	}
	return count
}

// Err says why the visit did not bring all that the reached nodes know, if it did not.
// A cut transfer does not count if another node of the same island was drained.
func (h *Haul) Err(v Survey) error {
	var covered topology.Set
	for slot := range v.Reached.All() {
		if h.Cut[slot] == nil {
			covered.Add(slot)
			covered.Merge(v.Status[slot].Node.Island)
		}
	}
	missed := v.Reached.Minus(covered)
	for slot := range missed.All() {
		return fmt.Errorf("%d of %d transfers did not finish, and collecting again resumes them: %s: %w",
			len(h.Cut), v.Reached.Len(), v.Manifest.Nodes[slot].Name, h.Cut[slot])
	}
	return nil
}

// Progress is how far a visit has come. It has the share of the new records that has
// arrived, and the share of the head that is being fetched.
type Progress struct{ Records, Head float64 }

// Collect pulls what is new from each node that a survey reached, and tells show of its
// progress unless that is nil. A node that fails costs only its own part, and goes into
// the haul's Cut. The error is the collection's or ctx's.
func (s *Sink) Collect(ctx context.Context, v Survey, show func(Progress)) (Haul, error) {
	var mu sync.Mutex // It guards all that count touches.
	haul, left := NewHaul(), map[int]float64{}
	var total, done float64
	count := func(slot int, receipt Receipt) {
		mu.Lock()
		defer mu.Unlock()
		haul.Add(slot, receipt)
		if receipt.Head == 0 {
			advance := left[slot] - float64(receipt.Left)
			left[slot] = float64(receipt.Left)
			total += max(0, -advance)
			done += max(0, advance)
		}
		if show != nil {
			show(Progress{Records: (done + 1) / (total + 1), Head: haul.Head})
		}
	}
	errs := s.InParallel(v.Reached, func(slot int) error {
		for {
			advanced := false
			err := s.Pull(ctx, slot, v.Status[slot], func(receipt Receipt) {
				advanced = true
				count(slot, receipt)
			})
			// A link that breaks is tried again for as long as each try brings something.
			if err == nil || !advanced || isFatal(ctx, err) {
				return err
			}
		}
	})
	for slot, err := range errs {
		if err == nil {
			continue
		}
		if isFatal(ctx, err) {
			return haul, cmp.Or(ctx.Err(), err)
		}
		haul.Cut[slot] = err
	}
	return haul, nil
}

// isFatal reports whether an error ends a whole visit, and not just one node's transfer.
func isFatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.As(err, new(collection.Error))
}
