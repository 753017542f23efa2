package daemon

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"patchwork/daemon/api"
	"patchwork/gossip"
	"patchwork/manifest"
)

// serve answers one request of a sink's. The gate has let the key in; what it
// may ask is decided here.
func (d *daemon) serve(ctx context.Context, from ed25519.PublicKey, data []byte) []byte {
	var reply api.Reply
	request, err := gossip.Unmarshal[api.Request](data)
	if err == nil {
		err = permit(d.manifest.Load().Role(from), request)
	}
	if err == nil {
		reply, err = d.answer(ctx, request)
	}
	if err != nil {
		reply = api.Reply{Error: err.Error()}
	}
	return gossip.Marshal(reply)
}

func permit(role manifest.Role, request api.Request) error {
	switch {
	case role < manifest.Reader:
		return errors.New("this key is not a sink of the mesh")
	case role < manifest.Operator && request.Train != nil:
		return errors.New("only the operator's key may start training")
	case role < manifest.Writer && (request.Replay != nil || request.Offer != nil || request.Label != nil || request.Time != nil):
		return errors.New("this sink is read-only: use one that was added without --read-only")
	case role < manifest.Writer && request.Assess != nil && (request.Assess.Audition || len(request.Assess.Weights) > 0):
		return errors.New("a read-only sink may score only the installed model: use one that was added without --read-only")
	}
	return nil
}

func (d *daemon) answer(ctx context.Context, request api.Request) (reply api.Reply, err error) {
	switch {
	case request.Status != nil:
		err = d.do(ctx, func() error { reply.Status = d.status(*request.Status); return nil })
	case request.List != nil:
		_ = d.store.Flush() // a full disk shows in the status, and must not hide what is stored
		reply.Index, err = d.store.List(*request.List)
	case request.Fetch != nil:
		reply.Records, err = d.store.Fetch(request.Fetch)
	case request.Holdout:
		reply.Holdout, err = d.holdout(ctx)
	case request.Read != nil:
		reply.Data, err = d.store.Read(request.Read.Body, request.Read.Offset, min(request.Read.Size, api.MaxRead))
	case request.Replay != nil:
		reply.Replayed, err = d.replay(ctx, *request.Replay)
	case request.Offer != nil:
		err = d.do(ctx, func() error { return d.takeOffer(*request.Offer) })
	case len(request.Label) > 0:
		reply.Labelled, err = d.takeLabels(ctx, request.Label)
	case request.Time != nil:
		err = d.do(ctx, func() error {
			err := d.giveTime(*request.Time)
			reply.Status = d.status(api.Ask{})
			return err
		})
	case request.Assess != nil:
		reply.Assessed, err = d.assess(ctx, *request.Assess)
	case request.Train != nil:
		err = d.do(ctx, func() error { return d.node.Train(*request.Train) })
	default:
		err = errors.New("the node does not know this request: upgrade it")
	}
	return reply, err
}

func (d *daemon) status(ask api.Ask) *api.Status {
	d.node.SetHealth(d.health())
	status := &api.Status{Node: d.node.Status(), Manifest: d.node.Held(gossip.KindManifest, 0)}
	if ask.Island {
		status.Others = d.node.Reports()
	}
	return status
}

// takeOffer admits what a sink carries. A neighbour is trusted for what it
// relays; a sink is only a courier, so the author must have signed.
func (d *daemon) takeOffer(item api.Item) error {
	m, entry := d.manifest.Load(), item.Entry
	switch entry.Kind {
	case gossip.KindManifest:
		if entry.Version < m.Version {
			return fmt.Errorf("manifest version %d is older than the node's %d", entry.Version, m.Version)
		}
		// A retired node must stop even if it cannot store the news, as when its kit has been moved aside.
		if next, err := m.Accept(item.Body); err == nil && d.retiredBy(next) {
			d.revoked = 1
		}
		entry = gossip.Entry{Kind: entry.Kind, Version: entry.Version}
	case gossip.KindHead:
		if !m.Members().Has(entry.Author) || entry.Body != gossip.HashOf(item.Body) ||
			!ed25519.Verify(ed25519.PublicKey(m.Nodes[entry.Author].Key), entry.Signed(), entry.Signature) {
			return errors.New("the head does not bear the signature of a current member")
		}
	default:
		return errors.New("a sink may carry only manifests and heads")
	}
	return d.node.Publish(entry, item.Body)
}
