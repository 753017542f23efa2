package daemon

import (
	"time"

	"patchwork/gossip"
)

// pace hands out a node's ticks. Waking a process costs far more than a tick, so
// a node at rest sleeps through several and gets them together.
type pace struct {
	*time.Timer
	// last is the time of the latest tick, and wake that of the timer.
	last, wake time.Time
	// planned is how many ticks lie between the two.
	planned int
}

func newPace() *pace { return &pace{Timer: time.NewTimer(0), last: time.Now()} }

// plan sets the timer so many ticks after the latest.
func (p *pace) plan(ticks int) {
	p.planned = ticks
	if wake := p.last.Add(time.Duration(ticks) * gossip.TickPeriod); wake != p.wake {
		p.wake = wake
		p.Reset(time.Until(wake))
	}
}

// due returns the ticks that have passed. Those beyond the plan are skipped: the
// process was starved or frozen, and its neighbours are not to blame.
func (p *pace) due() int {
	passed := time.Since(p.last) / gossip.TickPeriod
	p.last = p.last.Add(passed * gossip.TickPeriod)
	return min(int(passed), p.planned)
}
