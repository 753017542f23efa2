package dashboard

import (
	"context"
	"errors"
	"time"

	"patchwork/internal/fleet"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

// reviveTimeout is how long a daemon may take to listen.
const reviveTimeout = time.Minute

// Switch kills daemons as a power cut would, or revives them.
func (d *Dashboard) Switch(ctx context.Context, slots topology.Set, on bool) error {
	_, survey := d.snapshot()
	daemons := fleet.Fleet{Folder: &kit.Folder{Dir: d.folder.Dir, Manifest: survey.Manifest}, Tethered: d.Tethered}
	defer func() { // The page need not wait for the next survey to offer the other switch.
		d.change(func(s *state) { s.Nodes = withSwitches(s.Nodes, daemons) })
	}()
	if !on {
		if !daemons.Running().Covers(slots) {
			return errors.New(`only daemons that "patchwork up" started, and that still run, can be killed from here`)
		}
		return daemons.Kill(slots)
	}
	// The daemon must start even if the viewer closes the page meanwhile.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviveTimeout)
	defer cancel()
	return daemons.Start(ctx, slots, nil)
}

// Collect turns the continuous collecting on or off. While it is off, only flights
// and other commands bring answers.
func (d *Dashboard) Collect(on bool) {
	d.change(func(s *state) {
		s.Collecting = on
		if !on {
			d.stopFollowing()
		}
	})
}

func (d *Dashboard) keepCollecting(ctx context.Context, s *sink.Sink) error {
	return repeat(ctx, period, func() error {
		following, stop := context.WithCancel(ctx)
		defer stop()
		d.change(func(s *state) {
			d.stopFollowing = stop
			if !s.Collecting || s.Flight.airborne() {
				stop()
			}
		})
		if following.Err() != nil {
			return nil
		}
		if err := s.Follow(following, func(*manifest.Manifest, sink.Contact) {}); following.Err() == nil {
			return err
		}
		return nil
	})
}
