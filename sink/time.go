package sink

import (
	"context"
	"errors"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

// offerTime gives a live node this machine's time if the two differ. The node
// decides whether to take it. The link is open by now, so the time arrives fresh.
func (s *Sink) offerTime(ctx context.Context, slot int, status *wire.StatusReply) *wire.StatusReply {
	now, theirs := time.Now().UnixMilli(), status.Node.Report.Health.Time
	if s.Folder.Manifest.Live == nil || s.role() < manifest.Writer || theirs == 0 && s.Folder.Manifest.Live.Clock != "sink" ||
		max(now-theirs, theirs-now) < wire.ClockTolerance {
		return status
	}
	if reply, err := s.call(ctx, s.peer(slot), wire.Request{Time: &wire.Time{UnixMS: now}}); err == nil && reply.Status != nil {
		return reply.Status
	}
	return status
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
	errs := s.inParallel(v.Reached, func(slot int) error {
		_, err := s.call(ctx, s.peer(slot), wire.Request{Time: &wire.Time{UnixMS: time.Now().UnixMilli(), Insist: true}})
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
