package daemon

import (
	"context"
	"log/slog"
	"time"

	"patchwork/daemon/live"
	"patchwork/daemon/live/clock"
	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
	"patchwork/manifest"
)

// Options tie a daemon to its machine.
type Options struct {
	// SystemTime reads the machine's clock, which may be wrong. Nil means time.Now.
	SystemTime func() time.Time
	// Machine, if set, stands in for all the machine's clocks, and SystemTime is not used.
	Machine func() clock.Machine
	// Once makes the daemon take its readings, exchange data with the neighbours that are awake, store the answers and
	// return.
	Once bool
	// Observe, if set, is told how the node is and its latest live answer, once it runs and then
	// every second for as long as its loop turns. It must not block.
	Observe func(wire.Status, *manifest.Manifest, []prediction.Row)
}

// Run is [Options.Run] with the zero options.
func Run(ctx context.Context, dir string, log *slog.Logger) error {
	return Options{}.Run(ctx, dir, log)
}

func (o Options) machine() func() clock.Machine {
	if o.Machine != nil {
		return o.Machine
	}
	return live.ThisMachine(o.SystemTime)
}

func (d *daemon) observe() {
	if d.options.Observe != nil {
		d.options.Observe(d.node.Status(), d.manifest.Load(), d.feed.Latest())
	}
}
