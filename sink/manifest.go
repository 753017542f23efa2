package sink

import (
	"context"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// Refresh surveys the given nodes, and leaves both them and the sink with the
// newest manifest that either has. It fails if no node answers.
func (s *Sink) Refresh(ctx context.Context, slots topology.Set) (Survey, error) {
	v := s.Survey(ctx, slots)
	for slot := range v.Reached.All() {
		known := s.Folder.Manifest
		if newer := s.newerManifest(ctx, slot, v.Status[slot]); newer != nil && s.install(newer) == nil {
			if slots.Covers(known.Members()) && s.Radio == nil { // a radio reaches only whom it was asked to
				slots = s.Folder.Manifest.Members()
			}
			return s.Refresh(ctx, slots.Intersect(s.Folder.Manifest.Members()))
		}
	}
	s.inParallel(v.Reached, func(slot int) error {
		s.updateManifest(ctx, slot, v.Status[slot])
		return nil
	})
	return v, v.Err()
}

// newerManifest returns a node's manifest if it is genuine and later than the
// sink's, and otherwise nil.
func (s *Sink) newerManifest(ctx context.Context, slot int, status *wire.StatusReply) *manifest.Manifest {
	if status.Manifest == nil || status.Manifest.Version <= s.Folder.Manifest.Version {
		return nil
	}
	text, err := s.read(ctx, slot, status.Manifest.Body)
	if err != nil {
		return nil
	}
	next, err := s.Folder.Manifest.Accept(text)
	if err != nil {
		return nil
	}
	return next
}

func (s *Sink) install(next *manifest.Manifest) error {
	err := s.Folder.Install(next)
	if err == nil {
		s.Collection = collection.Open(s.Folder)
	}
	return err
}

// updateManifest gives the sink's manifest to a node that has an older one.
func (s *Sink) updateManifest(ctx context.Context, slot int, status *wire.StatusReply) {
	if s.role() >= manifest.Writer && status.Node.Report.Health.Manifest < s.Folder.Manifest.Version {
		_ = s.offerManifest(ctx, s.peer(slot)) // a node that misses it gets it from a neighbour, or next time
	}
}

func (s *Sink) offerManifest(ctx context.Context, to p2p.Peer) error {
	m := s.Folder.Manifest
	_, err := s.give(ctx, to, wire.Entry{Kind: wire.KindManifest, Version: m.Version}, m.Marshal())
	return err
}

// Announce gives the folder's manifest to every member in reach, from where it
// spreads by gossip, and returns those that now have it. The nodes that were
// members under the previous one and are no longer get it too, so that they stop.
func (s *Sink) Announce(ctx context.Context, previous *manifest.Manifest) topology.Set {
	m := s.Folder.Manifest
	var told topology.Set
	for slot, err := range s.inParallel(m.Members(), func(slot int) error { return s.offerManifest(ctx, s.peer(slot)) }) {
		if err == nil && m.Members().Has(slot) {
			told.Add(slot)
		}
	}
	s.inParallel(m.Retired(previous), func(slot int) error { return s.offerManifest(ctx, peerOf(previous.Nodes[slot])) })
	return told
}
