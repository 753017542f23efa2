package daemon

import (
	"context"
	"crypto/ed25519"
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// serve answers one request of a sink's. The transport has let the key in, and permit decides what it may ask.
func (d *daemon) serve(ctx context.Context, from ed25519.PublicKey, data []byte) []byte {
	request, err := wire.Unmarshal[wire.Request](data)
	var reply wire.Reply
	if err == nil {
		reply, err = d.answer(ctx, d.manifest.Load().Role(from), request)
	}
	if err != nil {
		reply = wire.Reply{Error: err.Error()}
	}
	return wire.MarshalReply(request, reply)
}

func permit(role manifest.Role, request wire.Request) error {
	writes := request.Replay != nil || request.Offer != nil || request.Upload != nil || request.Time != nil
	switch {
	case role < manifest.Reader:
		return errors.New("this key is not a sink of the mesh")
	case role < manifest.Operator && request.Offer != nil && request.Offer.Entry.Kind == wire.KindOrder:
		return errors.New("only the operator's key may start training")
	case role < manifest.Writer && writes:
		return errors.New("this sink is read-only: use one that may write")
	}
	return nil
}

func (d *daemon) answer(ctx context.Context, role manifest.Role, request wire.Request) (reply wire.Reply, err error) {
	if err := permit(role, request); err != nil {
		return reply, err
	}
	// A sink that only watches must not keep a sleeping node awake.
	if request.Status == nil {
		leave := d.wake.visit()
		defer leave()
	}
	switch {
	case request.Status != nil:
		reply.Status, err = d.survey(ctx, *request.Status)
	case request.List != nil:
		_ = d.store.Flush() // A full disk shows in the status, and must not hide what is stored.
		reply.Index, err = d.store.List(*request.List)
	case request.Fetch != nil:
		reply.Records, err = d.store.Fetch(request.Fetch)
	case request.Read != nil:
		reply.Data, err = d.store.Read(request.Read.Body, request.Read.Offset, min(request.Read.Size, wire.MaxRead))
	case request.Labels != nil:
		set, readErr := d.data.labels()
		reply.Labels, err = set.Page(*request.Labels, wire.MaxPage), readErr
	case request.Replay != nil:
		reply.Replayed, err = d.replay(ctx, *request.Replay)
	case request.Offer != nil:
		err = d.store.Deliver(*request.Offer, func(item wire.Item) (err error) {
			reply.Labelled, err = d.takeOffer(ctx, item)
			return err
		})
	case request.Upload != nil:
		reply.Uploaded, err = d.store.Upload(*request.Upload)
	case request.Time != nil:
		err = d.do(ctx, func() error {
			err := d.feed.GiveTime(*request.Time)
			reply.Status = d.status(wire.Ask{})
			return err
		})
	case request.Question != nil:
		reply.Answer, err = d.ask(ctx, gossip.Question{Body: request.Question, Trusted: role >= manifest.Writer})
	default:
		err = errors.New("the node does not know this request: upgrade it")
	}
	return reply, err
}

// takeOffer admits an item that a sink has brought, and returns once it is durable. A sink is only a courier, so the
// node checks the item as it would a neighbour's. For labels, takeOffer counts the recorded readings that they cover.
func (d *daemon) takeOffer(ctx context.Context, item wire.Item) (labelled int, err error) {
	switch {
	case item.Entry.Kind == wire.KindManifest:
		return 0, d.takeManifest(ctx, item.Body)
	case item.Entry.Kind == wire.KindLabels && d.manifest.Load().Live == nil:
		return 0, manifest.ErrNotLive
	}
	if err := d.do(ctx, func() error { return d.node.Accept(item) }); err != nil {
		return 0, err
	}
	if err := d.store.FlushItems(); err != nil {
		return 0, err
	}
	if item.Entry.Kind == wire.KindLabels {
		labelled = d.data.covered(item)
	}
	return labelled, nil
}
