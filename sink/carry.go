package sink

import (
	"context"
	"errors"
	"fmt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
)

// carryHead leaves both the sink and a node with the better of their heads, so
// that islands which never meet still converge.
func (s *Sink) carryHead(ctx context.Context, slot int, theirs *wire.Entry) error {
	ours, err := s.Collection.Head()
	members := s.Folder.Manifest.Members()
	switch {
	case err != nil:
		return err
	case theirs != nil && theirs.Beats(ours, members):
		if err := s.takeModel(ctx, slot, theirs.Body); err != nil {
			return err
		}
		return s.Collection.SetHead(theirs)
	case ours == nil || !ours.Beats(theirs, members) || s.role() < manifest.Writer:
		return nil
	case ours.Size > p2p.MaxRequest-wire.MaxRead:
		return nil // A ResNet-50 fits in no request, and reaches a node only from its neighbours.
	}
	item, err := s.Collection.Item(ours)
	if err == nil {
		_, err = s.call(ctx, s.peer(slot), wire.Request{Offer: item})
	}
	if errors.As(err, new(Refusal)) {
		return nil // its author has been replaced, say; the node's answers are still wanted
	}
	return err
}

// takeModel fetches a head, unless the collection has it.
func (s *Sink) takeModel(ctx context.Context, slot int, hash wire.Hash) error {
	if has, err := s.Collection.HasModel(hash); has || err != nil {
		return err
	}
	body, err := s.read(ctx, slot, hash)
	if err == nil && s.Folder.Manifest.Method.Traits().SharedHead {
		_, err = relay.DecodeModel(body)
	}
	if err != nil {
		return err
	}
	return s.Collection.AddModel(body)
}

// read fetches the whole of an item.
func (s *Sink) read(ctx context.Context, slot int, hash wire.Hash) ([]byte, error) {
	var body []byte
	for len(body) <= wire.MaxItem {
		reply, err := s.call(ctx, s.peer(slot), wire.Request{Read: &wire.Want{Body: hash, Offset: len(body), Size: wire.MaxRead}})
		if err != nil {
			return nil, err
		}
		if body = append(body, reply.Data...); len(reply.Data) < wire.MaxRead {
			break
		}
	}
	if wire.HashOf(body) != hash {
		return nil, Refusal(fmt.Sprintf("item %s came damaged", hash))
	}
	return body, nil
}
