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
)

func TestFollowTakesFromWhoeverAnswers(t *testing.T) {
	mesh := square(t, kit.Plan{})
	mesh.Stock(0, firstLive, 1000, 2000, 1)
	mesh.Stock(3, 0, 100, 1, 100)
	s := mesh.Start(0).Sink()
	reader := sinktest.Open(t, s.Folder.Dir)
	frozen := newProxy(t, s, 0, 32<<10) // That is in the middle of its records.
	frozen.stall.Store(true)

	var gaveUp atomic.Bool
	var version atomic.Uint64
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error)
	go func() {
		done <- s.Follow(ctx, func(m *manifest.Manifest, contact sink.Contact) {
			version.Store(m.Version)
			if contact.Slot == 0 {
				gaveUp.Store(true)
			}
		})
	}()
	sinktest.Await(t, "node 0 freezes", func() bool { return frozen.allowance.Load() < 0 })
	mesh.Start(3)
	sinktest.Await(t, "node 3 is drained", func() bool {
		samples := sinktest.Held(t, reader)
		return len(samples) > 0 && samples[0].Sample == 0
	})
	if gaveUp.Load() {
		t.Error("node 3 had to wait until the sink gave node 0 up")
	}

	// The new manifest has the address of node 0 itself.
	sinktest.Must(t, mesh.AddSink("late", true))
	sinktest.Collect(t, sinktest.Open(t, mesh.Dir))
	sinktest.Await(t, "the sink follows the new manifest", func() bool { return version.Load() == 2 })
	sinktest.Await(t, "node 0 is drained", func() bool { return len(sinktest.Held(t, reader)) == 2100 })
	stop()
	if !errors.Is(<-done, context.Canceled) {
		t.Error("Follow did not end with its context")
	}
}
