package p2p

import (
	"context"
	"time"
)

// No timeout bounds the total time of a transfer. Each bounds a silence, and
// grows with the delay of the path: see slack.
const (
	// setupTimeout is the silence allowed before a connection is in use. It is
	// long because the far process has to run, and hundreds of daemons may be
	// starting on the same cores.
	setupTimeout = 20 * time.Second
	// A TCP connect gets minConnect on a path that is known to be near, since the
	// kernel answers even for a starved process. It gets maxConnect on an unknown
	// path. Longer would reach slower paths, but the kernel's backoff would then
	// delay the healing of a partition.
	minConnect = 3 * time.Second
	maxConnect = 15 * time.Second
	// maxQueueDelay is how long a packet may wait in a busy radio. maxSlack bounds
	// the wait for a dead peer on the worst path.
	maxQueueDelay = 10 * time.Second
	maxSlack      = 2 * time.Minute
	// backstop is given to libp2p and yamux wherever they require a total time. It
	// is long enough that the timeouts above always end first.
	backstop = 10 * time.Minute
)

// slack is how long the path alone may keep a live peer silent: a radio's queue
// may fill, and a packet may be lost four times running.
func (l Link) slack() time.Duration {
	queue := min(100*l.MinRoundTrip, maxQueueDelay)
	return min(queue+16*l.RoundTrip, maxSlack)
}

// connectTimeout is how long a TCP connect may take on a path like l.
func (l Link) connectTimeout() time.Duration {
	if l.RoundTrip == 0 {
		return maxConnect
	}
	return min(minConnect+l.slack(), max(maxConnect, 3*l.RoundTrip))
}

// progressFunc returns a count that changes while there is progress, and the
// silence that is allowed at present on top of a timeout.
type progressFunc func() (moved int64, slack time.Duration)

// stalls returns true once there has been no progress for timeout plus slack,
// and false if ctx ends first.
func stalls(ctx context.Context, timeout time.Duration, progress progressFunc) bool {
	const checks = 8 // for each timeout
	last, _ := progress()
	since := time.Now()
	for sleep(ctx, min(timeout/checks, time.Second)) {
		moved, slack := progress()
		if moved != last {
			last, since = moved, time.Now()
		}
		if time.Since(since) > timeout+slack {
			return true
		}
	}
	return false
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
