package daemon

import (
	"sync/atomic"
	"time"

	"patchwork/topology"
)

const (
	// linkWait is how long a daemon that runs once waits for a neighbour that has not linked.
	// It allows for the handshake on a far radio link, and is what a wake costs if a neighbour sleeps.
	linkWait = 10 * time.Second
	// visitWait is how long such a daemon waits for a sink's next request.
	visitWait = 2 * time.Second
	// longestWake caps a wake in which neighbours or sinks keep asking for more, so that nobody can drain the battery.
	longestWake = 5 * time.Minute
)

// wake is the state of a daemon that runs once ([Options.Once]). Such a run is called a wake.
type wake struct {
	began time.Time
	// linked has the neighbours that have linked in this wake. Some may be asleep again.
	linked topology.Set
	// visits counts the sinks' requests that are being served, and visited is when the last one ended.
	visits  atomic.Int64
	visited atomic.Pointer[time.Time]
}

// visit keeps the daemon awake for a sink's request, until the function that it returns is called.
func (w *wake) visit() (done func()) {
	w.visits.Add(1)
	return func() {
		w.visited.Store(new(time.Now()))
		w.visits.Add(-1)
	}
}

// maySleep reports whether a daemon that runs once has done its work.
func (d *daemon) maySleep() bool {
	d.wake.linked.Merge(d.links.up)
	awake := time.Since(d.wake.began)
	if awake > longestWake {
		d.log.Warn("stopping with work left; the next wake goes on with it")
		return true
	}
	crossing := d.node.Crossing().Duration()
	last := d.wake.visited.Load()
	visited := d.wake.visits.Load() > 0 || (last != nil && time.Since(*last) < visitWait+crossing)
	if !d.feed.Finished() || visited || !d.lanes.idle() || !d.node.Synced() {
		return false
	}
	neighbours := topology.SetOf(d.links.neighbours...).Intersect(d.manifest.Load().Members())
	return awake > linkWait || d.wake.linked.Covers(neighbours)
}
