package sink

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/sink/collection"
)

// leastFollowPeriod spaces Follow's calls to one node. Each makes the node flush
// what is new, so it trades fresh answers against wear on a card.
const leastFollowPeriod = 500 * time.Millisecond

// Contact is the outcome of one of Follow's calls.
type Contact struct {
	Slot int
	// Err is why the node did not answer, or why its transfer ended early.
	Err error
	Gap *wire.Gap
}

// Follow takes from whichever nodes answer, until ctx ends or the collection fails.
// Each node has a goroutine of its own, so a silent one holds up no other, and
// contacted is called from all of them. Nothing else may use the sink meanwhile.
func (s *Sink) Follow(ctx context.Context, contacted func(*manifest.Manifest, Contact)) error {
	for {
		// A new manifest changes whom to call, so the callers end and start afresh.
		var next atomic.Pointer[manifest.Manifest]
		callers, round := errgroup.WithContext(ctx)
		m := s.Folder.Manifest
		for slot := range m.Members().All() {
			callers.Go(func() error {
				for {
					contact, newer := s.contact(round, slot)
					switch {
					case newer != nil:
						next.Store(newer)
						return context.Canceled
					case round.Err() != nil:
						return round.Err()
					case errors.As(contact.Err, new(collection.Error)):
						return contact.Err
					}
					contacted(m, contact)
					if err := Pause(round, max(leastFollowPeriod, 2*s.pollPeriod())); err != nil {
						return err
					}
				}
			})
		}
		if err := callers.Wait(); next.Load() == nil {
			return err
		}
		if err := s.install(next.Load()); err != nil {
			return err
		}
	}
}

// contact drains one node, unless that has a newer manifest.
func (s *Sink) contact(ctx context.Context, slot int) (Contact, *manifest.Manifest) {
	contact := Contact{Slot: slot}
	var status *wire.StatusReply
	if status, contact.Err = s.status(ctx, slot, wire.Ask{}); contact.Err != nil {
		return contact, nil
	}
	if newer := s.newerManifest(ctx, slot, status); newer != nil {
		return contact, newer
	}
	s.updateManifest(ctx, slot, status)
	status = s.offerTime(ctx, slot, status)
	contact.Err = s.Pull(ctx, slot, status, func(_ []wire.Span, gap *wire.Gap) {
		if gap != nil {
			contact.Gap = gap
		}
	})
	return contact, nil
}
