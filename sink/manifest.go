package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// Refresh surveys the given nodes, takes in their manifests, and gives the result
// to each island that lacks it. It fails if no node answers.
func (s *Sink) Refresh(ctx context.Context, slots topology.Set) (Survey, error) {
	v := s.surveyManifests(ctx, slots)
	// An island that misses it gets it at the next visit.
	s.InParallel(onePerIsland(v, s.behind(v)), func(slot int) error { return s.offerManifest(ctx, s.peer(slot)) })
	return v, v.Err()
}

// onePerIsland picks one of the slots on each island. A manifest that it is given
// reaches the others by gossip, and so crosses the sink's own link only once.
func onePerIsland(v Survey, slots topology.Set) topology.Set {
	var picked, covered topology.Set
	for slot := range slots.All() {
		if !covered.Has(slot) {
			picked.Add(slot)
			covered.Merge(v.Status[slot].Node.Island)
		}
	}
	return picked
}

// surveyManifests surveys the given nodes, once the sink has taken in every manifest that they hold.
func (s *Sink) surveyManifests(ctx context.Context, slots topology.Set) Survey {
	v := s.Survey(ctx, slots)
	known := s.Folder.Manifest
	for slot := range v.Reached.All() {
		if newer := s.newerManifest(ctx, slot, v.Status[slot]); newer != nil {
			_ = s.install(newer) // If the folder cannot be written, this visit still goes by the manifest.
		}
		if m := s.Folder.Manifest; m.ID() != known.ID() {
			// A simulated radio reaches only the nodes that it was asked to.
			if slots.Covers(known.Members()) && s.Radio == nil {
				slots = m.Members()
			}
			return s.surveyManifests(ctx, slots.Intersect(m.Members()))
		}
	}
	return v
}

// newerManifest returns a node's manifest if it is genuine and new to the sink, and otherwise nil.
func (s *Sink) newerManifest(ctx context.Context, slot int, status *wire.StatusReply) *manifest.Manifest {
	if status.Manifest == nil || s.Folder.Knows(status.ManifestID) {
		return nil
	}
	text, err := s.read(ctx, slot, status.Manifest.Body)
	if err != nil {
		return nil
	}
	theirs, err := s.Folder.Manifest.ParseRelated(text)
	if err != nil || s.Folder.Knows(theirs.ID()) {
		return nil
	}
	return theirs
}

func (s *Sink) install(theirs *manifest.Manifest) error {
	err := s.Folder.Install(theirs)
	s.Collection = collection.Open(s.Folder)
	return err
}

// shouldOffer reports whether a node is known to lack the sink's manifest, and would
// take it. A node with a manifest that the sink could not read is offered nothing,
// because the sink's own may then be the stale one.
func (s *Sink) shouldOffer(status *wire.StatusReply) bool {
	m := s.Folder.Manifest
	lacks := status.ManifestID != m.ID() && s.Folder.Knows(status.ManifestID)
	outranks := status.Manifest != nil && status.Manifest.Version > m.Rank()
	return lacks && !outranks && s.role() >= manifest.Writer
}

// behind returns the reached nodes that should be offered the sink's manifest.
func (s *Sink) behind(v Survey) topology.Set {
	var behind topology.Set
	for slot := range v.Reached.All() {
		if s.shouldOffer(v.Status[slot]) {
			behind.Add(slot)
		}
	}
	return behind
}

func (s *Sink) offerManifest(ctx context.Context, to p2p.Peer) error {
	m := s.Folder.Manifest
	_, err := s.give(ctx, to, wire.Entry{Kind: wire.KindManifest, Version: m.Rank()}, m.Marshal())
	return err
}

// Announce gives the folder's manifest to the members in reach, and returns those
// that then say that they obey it. Nodes that were members under the previous
// manifest and are no longer get it too, so that they stop.
//
// It fails if the folder turns out to be stale, or if nodes answer and none takes
// the manifest. With no node in reach it returns the empty set and no error.
func (s *Sink) Announce(ctx context.Context, previous *manifest.Manifest) (topology.Set, error) {
	v := s.surveyManifests(ctx, s.Folder.Manifest.Members())
	refusal := s.deliverManifest(ctx, v)
	m := s.Folder.Manifest

	var shutOut sync.WaitGroup
	for slot := range m.ShutOutSince(previous).All() {
		// Its neighbours refuse the node whether it hears or not.
		shutOut.Go(func() { _ = s.offerManifest(ctx, peerOf(previous.Nodes[slot])) })
	}
	shutOut.Wait()

	var holding topology.Set
	for slot := range v.Reached.All() {
		if v.Status[slot].ManifestID == m.ID() {
			holding.Add(slot)
		}
	}
	err := cmp.Or(ctx.Err(), s.Folder.Stale())
	if err == nil && holding.Len() == 0 && v.Reached.Len() > 0 {
		cause := cmp.Or(refusal, errors.New("they keep another manifest"))
		err = fmt.Errorf("no node in reach took version %d: %w", m.Version, cause)
	}
	return holding, err
}

// deliverManifest offers the manifest to one more node of each island in each round,
// until every reached node has it, has been offered it or has fallen silent. It keeps
// the survey's statuses current, and returns the error of one of the offers that failed.
func (s *Sink) deliverManifest(ctx context.Context, v Survey) (refusal error) {
	for pending := s.behind(v); pending.Len() > 0; {
		picked := onePerIsland(v, pending)
		errs := s.InParallel(picked, func(slot int) error { return s.offerManifest(ctx, s.peer(slot)) })
		refusal = cmp.Or(refusal, cmp.Or(errs...))
		if err := Pause(ctx, s.Rest(pending)); err != nil {
			return err
		}
		silences := s.InParallel(pending, func(slot int) error {
			status, err := s.status(ctx, slot, wire.Ask{Brief: true})
			if err == nil {
				v.Status[slot] = status
			}
			return err
		})
		pending = s.behind(v).Intersect(pending).Minus(picked)
		for slot, err := range silences {
			if err != nil {
				pending.Remove(slot)
			}
		}
	}
	return refusal
}
