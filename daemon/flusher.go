package daemon

import (
	"context"
	"log/slog"
	"time"
)

// flushEvery trades wear on an SD card against the answers that a power cut takes from this node. A sink sees only
// flushed answers, so none of the lost ones was acknowledged.
const flushEvery = 10 * time.Second

// flusher makes buffered writes durable, on a goroutine of its own.
type flusher struct{ wake chan struct{} }

func newFlusher() flusher { return flusher{wake: make(chan struct{}, 1)} }

// soon asks for a flush before the next periodic one. It never blocks.
func (f flusher) soon() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// run calls the flushes periodically, and when asked, until ctx ends.
func (f flusher) run(ctx context.Context, log *slog.Logger, flushes ...func() error) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	wake := f.wake
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
		wake = f.wake
		for _, flush := range flushes {
			if err := flush(); err != nil {
				log.Error("data is waiting in memory", "cause", err)
				wake = nil // A failing disk is tried only periodically.
			}
		}
	}
}
