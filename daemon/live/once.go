package live

import "errors"

const (
	// pushWait is how long a wake waits for its first reading from a sensor that sends when it
	// likes. A longer wait catches a slower sensor, and costs battery when the sensor is silent.
	pushWait = 10_000
	// readTimeout ends the reading from a source that never ends, such as an open pipe.
	readTimeout = 30_000
)

// wake is the state of a feed that reads once.
type wake struct {
	// settled is closed once the sources have delivered what they had at the start.
	settled <-chan struct{}
	// busyAt is the last uptime at which a source sent faster than the node could answer.
	busyAt int64
	// hasRead is whether the reading is over. Readings that still come wait for the next start.
	hasRead bool
}

// Finished reports whether a feed that reads once has done so, and the node has stored all the answers.
func (f *Feed) Finished() bool {
	if f.settings == nil {
		return true
	}
	if !f.wake.hasRead && f.now != 0 && f.hasReadEnough() {
		f.wake.hasRead = true
		f.play(f.windows.Flush())
	}
	return f.wake.hasRead && !f.replaying && len(f.unsettled()) == 0
}

func (f *Feed) hasReadEnough() bool {
	if f.wake.settled == nil {
		f.wake.settled = f.inputs.Settled()
	}
	select {
	case <-f.wake.settled:
		pushed := f.inputs.HTTP != "" || len(f.inputs.Subscriptions()) > 0
		return f.tally.good > 0 || !pushed || f.machine.Uptime-f.started > pushWait
	default:
		return f.machine.Uptime-max(f.started, f.wake.busyAt) > readTimeout
	}
}

// Fault says why a feed that reads once got no reading. It is nil if it got one, or if its sources had nothing to say.
func (f *Feed) Fault() error {
	switch {
	case f.settings == nil || f.tally.good > 0:
		return nil
	case f.tally.bad > 0:
		return f.tally.lastFault
	case len(f.inputs.Commands()) > 0:
		return errors.New("the sensor's command gave no reading: run it by hand, and see what it prints")
	}
	return nil
}
