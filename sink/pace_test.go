package sink

import (
	"testing"
	"time"

	"patchwork/gossip/wire"
)

func TestStepsAndRestsFollowTheLink(t *testing.T) {
	const statusBytes = 400
	for _, link := range []struct {
		name             string
		rate             float64
		roundTrip        time.Duration
		minStep, maxStep int
		minRest, maxRest time.Duration
	}{
		{"a LAN", 1e8, time.Millisecond, wire.MaxPageBytes, wire.MaxPageBytes, 0, 10 * time.Millisecond},
		{"20 kbit/s", 2500, time.Second, 5000, 12_000, 5 * time.Second, 15 * time.Second},
		{"5 kbit/s", 625, time.Second, 1500, 5000, 8 * time.Second, maxRest},
	} {
		var p pace
		var now time.Duration
		call := func(bytes int, isPoll bool) {
			start := now
			now += link.roundTrip + time.Duration(float64(bytes)/link.rate*float64(time.Second))
			p.observe(start, now, bytes, isPoll)
		}
		call(statusBytes, true)
		for range 10 {
			call(p.stepBytes(), false)
		}
		call(statusBytes, true)
		if p.step < link.minStep || p.step > link.maxStep || p.rest() < link.minRest || p.rest() > link.maxRest {
			t.Errorf("on %s a step is %d bytes, and a rest %v", link.name, p.step, p.rest())
		}
	}
}
