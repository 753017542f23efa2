package daemon

import (
	"context"
	"crypto/ed25519"
	"errors"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// serve answers one request of a sink's. The gate has let the key in; what it
// may ask is decided here.
func (d *daemon) serve(ctx context.Context, from ed25519.PublicKey, data []byte) []byte {
	var reply wire.Reply
	role := d.manifest.Load().Role(from)
	request, err := wire.Unmarshal[wire.Request](data)
	if err == nil {
		err = permit(role, request)
	}
	if err == nil {
		reply, err = d.answer(ctx, role, request)
	}
	if err != nil {
		reply = wire.Reply{Error: err.Error()}
	}
	return wire.MarshalReply(request, reply)
}

func permit(role manifest.Role, request wire.Request) error {
	switch {
	case role < manifest.Reader:
		return errors.New("this key is not a sink of the mesh")
	case role < manifest.Operator && request.Train != nil:
		return errors.New("only the operator's key may start training")
	case role < manifest.Writer && (request.Replay != nil || request.Offer != nil || request.Upload != nil ||
		request.Label != nil || request.Time != nil):
		return errors.New("this sink is read-only: use one that was added without --read-only")
	}
	return nil
}

func (d *daemon) answer(ctx context.Context, role manifest.Role, request wire.Request) (reply wire.Reply, err error) {
	switch {
	case request.Status != nil:
		err = d.do(ctx, func() error { reply.Status = d.status(*request.Status); return nil })
	case request.List != nil:
		_ = d.store.Flush() // a full disk shows in the status, and must not hide what is stored
		reply.Index, err = d.store.List(*request.List)
	case request.Fetch != nil:
		reply.Records, err = d.store.Fetch(request.Fetch)
	case request.Read != nil:
		reply.Data, err = d.store.Read(request.Read.Body, request.Read.Offset, min(request.Read.Size, wire.MaxRead))
	case request.Replay != nil:
		reply.Replayed, err = d.replay(ctx, *request.Replay)
	case request.Offer != nil:
		err = d.store.Deliver(*request.Offer, func(item wire.Item) error {
			if item.Entry.Kind == wire.KindManifest {
				return d.takeManifest(ctx, item.Body)
			}
			return d.do(ctx, func() error { return d.takeOffer(item) })
		})
	case request.Upload != nil:
		reply.Uploaded, err = d.store.Upload(*request.Upload)
	case len(request.Label) > 0:
		reply.Labelled, err = d.takeLabels(ctx, request.Label)
	case request.Time != nil:
		err = d.do(ctx, func() error {
			err := d.feed.GiveTime(*request.Time)
			reply.Status = d.status(wire.Ask{})
			return err
		})
	case request.Question != nil:
		reply.Answer, err = d.ask(ctx, gossip.Question{Body: request.Question, Trusted: role >= manifest.Writer})
	case request.Train != nil:
		err = d.do(ctx, func() error { return d.node.Train(*request.Train) })
	default:
		err = errors.New("the node does not know this request: upgrade it")
	}
	return reply, err
}

func (d *daemon) status(ask wire.Ask) *wire.StatusReply {
	d.node.SetHealth(d.health())
	status := &wire.StatusReply{Node: d.node.Status(), Manifest: d.node.Held(wire.KindManifest, 0)}
	status.ManifestID = d.manifest.Load().ID()
	if ask.Others.Len() > 0 {
		status.Others = slices.DeleteFunc(d.node.Reports(), func(r *wire.Report) bool { return !ask.Others.Has(r.Slot) })
	}
	if ask.Brief {
		status.Manifest, status.Node.Head = nil, nil
	}
	return status
}

// takeOffer admits what a sink carries. A neighbour is trusted for what it
// relays; a sink is only a courier, so the author must have signed.
func (d *daemon) takeOffer(item wire.Item) error {
	m, entry := d.manifest.Load(), item.Entry
	switch entry.Kind {
	case wire.KindHead:
		if !m.Members().Has(entry.Author) || entry.Body != wire.HashOf(item.Body) ||
			!ed25519.Verify(ed25519.PublicKey(m.Nodes[entry.Author].Key), entry.Signed(), entry.Signature) {
			return errors.New("the head does not bear the signature of a current member")
		}
	default:
		return errors.New("a sink may carry only manifests and heads")
	}
	return d.node.Publish(entry, item.Body)
}
