package sink_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"patchwork/internal/sinktest"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
)

func TestFollowTakesFromWhoeverAnswers(t *testing.T) {
	mesh := square(t, kit.Plan{})
	mesh.Stock(0, firstLive, 1000, 2000, 1)
	mesh.Stock(3, 0, 100, 1, 100)
	s := mesh.Start(0).Sink()
	held := collection.Open(s.Folder)
	frozen := newProxy(t, s, 0, 32<<10) // in the middle of its first page
	frozen.stall.Store(true)

	var gaveUp atomic.Bool
	var version atomic.Uint64
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error)
	go func() {
		done <- s.Follow(ctx, func(m *manifest.Manifest, contact sink.Contact) {
			if version.Store(m.Version); contact.Slot == 0 {
				gaveUp.Store(true)
			}
		})
	}()
	holds := func(end int64) func() bool {
		return func() bool {
			last, err := held.Last()
			return err == nil && last == end
		}
	}
	sinktest.Await(t, "node 0 freezes", func() bool { return frozen.allowance.Load() < 0 })
	mesh.Start(3)
	if sinktest.Await(t, "node 3 is drained", holds(100)); gaveUp.Load() {
		t.Error("node 3 had to wait until the sink gave node 0 up")
	}

	// The new manifest has the address of node 0 itself.
	sinktest.Must(t, mesh.AddSink("late", true))
	sinktest.Collect(t, sinktest.Open(t, mesh.Dir))
	sinktest.Await(t, "the sink follows the new manifest", func() bool { return version.Load() == 2 })
	sinktest.Await(t, "node 0 is drained", holds(firstLive+1999*1000+1))
	if stop(); !errors.Is(<-done, context.Canceled) {
		t.Error("Follow did not end with its context")
	}
}
