package gossip

import "time"

// TickPeriod is how often a host calls [Node.Tick]. A host that falls behind skips ticks, so a starved or frozen node
// does not blame its neighbours.
const TickPeriod = 100 * time.Millisecond

// Ticks is a time since the node started, or a duration, in calls to [Node.Tick].
type Ticks int64

// Second is one second in ticks.
const Second = Ticks(time.Second / TickPeriod)

// Duration converts ticks to a duration.
func (t Ticks) Duration() time.Duration { return time.Duration(t) * TickPeriod }

// ticksIn rounds down, so that the delays of a wired link count for nothing.
func ticksIn(d time.Duration) Ticks { return Ticks(d / TickPeriod) }

// airtime returns how long some bytes take at a rate in bytes a second. At a rate of zero, which stands for a fast or
// unmeasured link, they take no time.
func airtime(bytes, rate int) time.Duration {
	if rate <= 0 {
		return 0
	}
	return time.Duration(bytes) * time.Second / time.Duration(rate)
}
