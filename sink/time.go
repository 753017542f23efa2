package sink

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

// offerTime gives a live node this machine's time, unless the node's own is the same as far
// as the link's delay can tell. The node decides whether to take it.
func (s *Sink) offerTime(ctx context.Context, slot int, status *wire.StatusReply) *wire.StatusReply {
	if s.Folder.Manifest.Live == nil || s.role() < manifest.Writer {
		return status
	}
	now, theirs := s.timeOnArrival(slot), status.Node.Report.Health.Time
	if max(now-theirs, theirs-now) < wire.ClockTolerance+2*s.roundTrip(slot).Milliseconds() {
		return status
	}
	reply, err := s.call(ctx, s.peer(slot), wire.Request{Time: &wire.Time{UnixMS: now}})
	if err != nil || reply.Status == nil {
		return status
	}
	return reply.Status
}

func (s *Sink) roundTrip(slot int) time.Duration { return s.links.Link(s.peer(slot)).RoundTrip }

// timeOnArrival returns what this machine's clock will show when a request reaches a node.
func (s *Sink) timeOnArrival(slot int) int64 {
	return time.Now().Add(s.roundTrip(slot) / 2).UnixMilli()
}

// SetTime makes the mesh go by this machine's clock, whatever its own clocks say.
// It returns the nodes that took the time, from which it spreads.
func (s *Sink) SetTime(ctx context.Context) (took topology.Set, err error) {
	if s.Folder.Manifest.Live == nil {
		return nil, manifest.ErrNotLive
	}
	v, err := s.Refresh(ctx, s.Folder.Manifest.Members())
	if err != nil {
		return nil, err
	}
	errs := s.InParallel(v.Reached, func(slot int) error {
		order := wire.Time{
			UnixMS: s.timeOnArrival(slot), Insist: true, Was: v.Status[slot].Node.Report.Health.Time,
			Key: s.key.Public().(ed25519.PublicKey),
		}
		order.Signature = ed25519.Sign(s.key, order.Signed())
		_, err := s.call(ctx, s.peer(slot), wire.Request{Time: &order})
		return err
	})
	for slot := range v.Reached.All() {
		if errs[slot] == nil {
			took.Add(slot)
		} else {
			err = errs[slot]
		}
	}
	if took.Len() > 0 {
		return took, nil
	}
	return nil, errors.Join(errors.New("no node took the time"), err)
}
