package live

import (
	"testing"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

func TestAReadingIsPlacedByTheMeshTimeWhicheverClockStampedIt(t *testing.T) {
	const day, refused = 24 * time.Hour, time.Duration(1)
	for _, c := range []struct{ skew, stamp, want time.Duration }{
		{0, -time.Minute, -time.Minute},
		{0, -time.Hour, refused},
		{0, time.Minute, refused},
		{day, -time.Minute, -time.Minute},      // by a sensor with a true clock
		{day, day - time.Minute, -time.Minute}, // by this device
		{-time.Minute, -time.Minute, 0},
		{day, day / 2, refused},
	} {
		now := time.UnixMilli(wire.FirstDated).Add(1000 * day)
		keeper := timekeeper{Clock: clock.New(clock.Config{Slots: 2}, 0), started: time.Now()}
		keeper.system = func() time.Time { return now.Add(c.skew + time.Since(keeper.started)) }
		keeper.Give(0, now.UnixMilli(), true)
		at, err := keeper.place(keeper.started, now.Add(c.stamp), &manifest.Live{WindowMS: 1000, LateMS: 600_000})
		if got := time.UnixMilli(at).Sub(now); (err != nil) != (c.want == refused) || err == nil && (got-c.want).Abs() > time.Second {
			t.Errorf("with the system clock %s off, a stamp of %s gave %s and %v", c.skew, c.stamp, got, err)
		}
	}
}
