package sink

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

// minFollowPeriod spaces Follow's calls to one node. Each makes the node flush
// what is new, so it trades fresh answers against wear on a card.
const minFollowPeriod = 500 * time.Millisecond

// Contact is the outcome of one of Follow's calls.
type Contact struct {
	Slot int
	// Err is why the node did not answer, or why its transfer ended early.
	Err error
	// Haul has what the node had lost or spoilt. It lists no gains.
	Haul Haul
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
				newer, err := s.followNode(round, slot, func(contact Contact) { contacted(m, contact) })
				if newer != nil {
					next.Store(newer)
					return context.Canceled
				}
				return err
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

// followNode drains one node again and again. It returns only with an error, or with a newer
// manifest that the node has.
func (s *Sink) followNode(ctx context.Context, slot int, contacted func(Contact)) (*manifest.Manifest, error) {
	for {
		contact, newer := s.contact(ctx, slot)
		if isFatal(ctx, contact.Err) {
			return nil, cmp.Or(ctx.Err(), contact.Err)
		}
		contacted(contact)
		if newer != nil {
			return newer, nil
		}
		if err := Pause(ctx, max(minFollowPeriod, s.Rest(topology.SetOf(slot)))); err != nil {
			return nil, err
		}
	}
}

// contact drains one node, unless that has a newer manifest.
func (s *Sink) contact(ctx context.Context, slot int) (Contact, *manifest.Manifest) {
	contact := Contact{Slot: slot, Haul: NewHaul()}
	stored := func(receipt Receipt) {
		receipt.Gained = nil
		contact.Haul.Add(slot, receipt)
	}
	if !s.links.pace(s.peer(slot)).inContact {
		_, contact.Err = s.PullNewest(ctx, slot, stored)
		if contact.Err != nil && !isRefusal(contact.Err) {
			return contact, nil
		}
	}
	status, err := s.status(ctx, slot, wire.Ask{})
	if err != nil {
		contact.Err = err
		return contact, nil
	}
	if newer := s.newerManifest(ctx, slot, status); newer != nil {
		return contact, newer
	}
	if s.shouldOffer(status) {
		_ = s.offerManifest(ctx, s.peer(slot)) // The next contact tries again.
	}
	status = s.offerTime(ctx, slot, status)
	contact.Err = s.Pull(ctx, slot, status, stored)
	return contact, nil
}
