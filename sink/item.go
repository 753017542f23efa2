package sink

import (
	"context"
	"errors"
	"io/fs"

	"patchwork/gossip/wire"
	"patchwork/p2p"
)

// read fetches the whole of an item. It resumes where any earlier command left off.
func (s *Sink) read(ctx context.Context, slot int, item wire.Hash) ([]byte, error) {
	for {
		body, err := s.readChunk(ctx, slot, item)
		if body != nil || err != nil {
			return body, err
		}
	}
}

// readChunk fetches the next chunk of an item. It returns the body once that is whole,
// and nil until then.
func (s *Sink) readChunk(ctx context.Context, slot int, item wire.Hash) ([]byte, error) {
	size := min(s.links.pace(s.peer(slot)).stepBytes(), wire.MaxRead)
	want := wire.Want{Body: item, Offset: s.partials.Size(item), Size: size}
	reply, err := s.call(ctx, s.peer(slot), wire.Request{Read: &want})
	if err != nil {
		return nil, err
	}
	if want.Offset == 0 && wire.HashOf(reply.Data) == item {
		return reply.Data, nil
	}
	if want.Offset == 0 && len(reply.Data) == 0 {
		return nil, errNoReply
	}
	held, err := s.partials.Add(item, want.Offset, reply.Data)
	if err != nil {
		return nil, err
	}
	mayGoOn := len(reply.Data) >= want.Size && held <= wire.MaxItem
	if mayGoOn || held < want.Offset {
		return nil, nil
	}
	body, err := s.partials.Read(item)
	s.partials.Remove(item)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // Another command has just finished the item and removed it.
	}
	return body, err
}

// give hands an item to a node, and returns the node's reply to the offer. An item that
// is larger than a step goes in chunks, and resumes where any earlier contact left off.
func (s *Sink) give(ctx context.Context, to p2p.Peer, entry wire.Entry, body []byte) (wire.Reply, error) {
	entry.Body = wire.HashOf(body)
	offer := wire.Item{Entry: entry, Body: body}
	if len(body) > s.links.pace(to).stepBytes() {
		err := s.upload(ctx, to, entry.Body, body)
		// A node with a full disk refuses chunks. It must still learn of a revocation, so
		// the item then goes whole.
		if err == nil {
			offer.Body = nil
		} else if !isRefusal(err) {
			return wire.Reply{}, err
		}
	}
	return s.call(ctx, to, wire.Request{Offer: &offer})
}

// upload sends the part of a body that the node lacks. Its first chunk is empty, and
// only asks how much the node has.
func (s *Sink) upload(ctx context.Context, to p2p.Peer, item wire.Hash, body []byte) error {
	chunk := wire.Upload{Body: item}
	for {
		reply, err := s.call(ctx, to, wire.Request{Upload: &chunk})
		switch {
		case err != nil || reply.Uploaded >= len(body):
			return err
		case reply.Uploaded < chunk.Offset+len(chunk.Data):
			return Refusal("the node did not keep a chunk")
		}
		chunk.Offset = reply.Uploaded
		chunk.Data = body[chunk.Offset:min(len(body), chunk.Offset+s.links.pace(to).stepBytes())]
	}
}
