package sink

import (
	"context"
	"errors"
	"time"

	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/manifest"
	"patchwork/sink/collection"
)

// A sink needs heads for two things. It runs them on the latents of all islands, and it
// carries the best one from island to island, so that islands which never meet still
// converge.

// headFetch is the part of a transfer that fetches heads from the node.
type headFetch struct {
	sink   *Sink
	slot   int
	stored func(Receipt)
	// offered is the entry of the node's own head, or nil.
	offered *wire.Entry
	// failed are the heads that the node could not give in this transfer.
	failed map[wire.Hash]bool
	// hasTurn is whether this transfer holds the sink's headTurn. It keeps the turn from a
	// head's first chunk to its last, so that the head comes from one node.
	hasTurn bool
}

// next returns the most valuable head that the sink lacks and the node may have, or the
// zero hash. The node's own comes first, then older ones that collected answers name.
func (f *headFetch) next() (wire.Hash, error) {
	wanted, err := f.sink.Collection.WantedModels(f.slot, f.offered)
	for _, model := range wanted {
		if !f.failed[model] {
			return model, err
		}
	}
	return wire.Hash{}, err
}

// step fetches one chunk, and reports whether there was any to fetch. If another
// transfer is fetching heads, it only waits for that one, for as long as it is told to.
func (f *headFetch) step(ctx context.Context, wait time.Duration) (busy bool, err error) {
	model, err := f.next()
	if err != nil {
		return false, err
	}
	if model == (wire.Hash{}) {
		f.endTurn()
		return false, f.sink.Collection.SetHead(f.offered)
	}
	if !f.hasTurn {
		f.hasTurn = f.sink.headTurn.tryTake()
	}
	if !f.hasTurn {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		f.hasTurn = f.sink.headTurn.take(waiting)
		return true, ctx.Err() // The next step sees whether the other transfer has brought the head.
	}
	body, err := f.sink.readChunk(ctx, f.slot, model)
	if err == nil && f.offered != nil && model == f.offered.Body {
		held := max(len(body), f.sink.partials.Size(model))
		f.stored(Receipt{Head: float64(held) / float64(f.offered.Size)})
	}
	if body == nil && err == nil {
		return true, nil
	}
	defer f.endTurn()
	if body != nil {
		err = f.sink.Collection.AddModel(body)
	}
	// A head that cannot be had fails no transfer, since the sink has the node's own answers.
	switch {
	case errors.Is(err, disk.ErrMismatch):
		f.failed[model] = true
		return true, nil
	case isRefusal(err), errors.Is(err, collection.ErrBadModel):
		f.failed[model] = true
		return true, f.sink.Collection.ForgetHolder(model, f.slot)
	case err == nil:
		return true, f.sink.Collection.SetHead(f.offered)
	}
	return true, err
}

func (f *headFetch) endTurn() {
	if f.hasTurn {
		f.hasTurn = false
		f.sink.headTurn.release()
	}
}

// giveHead gives the sink's head to a node that has a worse one. Of the nodes of an island
// that the sink is in contact with, only the first gets it, and passes it on.
func (s *Sink) giveHead(ctx context.Context, slot int, node wire.Status) error {
	members := s.Folder.Manifest.Members()
	for other := range node.Island.Intersect(members).All() {
		if other < slot && s.links.pace(s.peer(other)).inContact {
			return nil
		}
	}
	ours, err := s.Collection.Head()
	if err != nil || ours == nil || !ours.Beats(node.Head, members) {
		return err
	}
	// A head that is too large to offer reaches a node only from its neighbours.
	if s.role() < manifest.Writer || ours.Size > wire.MaxOffer {
		return nil
	}
	body, err := s.Collection.Model(ours.Body)
	if err == nil {
		_, err = s.give(ctx, s.peer(slot), *ours, body)
	}
	if isRefusal(err) {
		return nil // The node may know that the head's author has been revoked.
	}
	return err
}

// Model returns the body of a head. It fetches that from a node unless the sink has it.
func (s *Sink) Model(ctx context.Context, slot int, model wire.Hash) ([]byte, error) {
	body, err := s.Collection.Model(model)
	if body != nil || err != nil {
		return body, err
	}
	body, err = s.read(ctx, slot, model)
	if err != nil {
		return nil, err
	}
	return body, s.Collection.AddModel(body)
}
