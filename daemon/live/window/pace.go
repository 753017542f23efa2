package window

import "slices"

const (
	// A column's pace is judged by its last pacedWindows windows. More would lose fewer values of a
	// sensor that sends in bursts, and keep a node waiting for longer after a single burst.
	pacedWindows = 8
	// A sensor that sends about once a window may be early by one part in jitterOneIn. A smaller part
	// would make it wait for the window's end whenever a value comes at the very start of one.
	jitterOneIn = 10
)

// pace follows how often one column's values come, so that a window need not wait for
// values that will not. Its times are in microseconds.
type pace struct {
	started bool
	// at is the time of the value that came last.
	at int64
	// shortest has the shortest interval before a value, in each of the last windows, and least is the least of them.
	shortest []int64
	least    int64
}

// known reports whether the column has shown any pace.
func (p *pace) known() bool { return len(p.shortest) > 0 }

// observe takes the time of a value.
func (p *pace) observe(time, window int64) {
	interval := time - p.at
	switch {
	case !p.started || interval < 0:
	case !p.known() || time/window != p.at/window:
		p.expect(interval)
	default:
		p.shortest[len(p.shortest)-1] = min(p.shortest[len(p.shortest)-1], interval)
		p.least = min(p.least, interval)
	}
	p.started, p.at = true, time
}

// expect starts the record of a window with an interval.
func (p *pace) expect(interval int64) {
	p.shortest = append(p.shortest[max(0, len(p.shortest)-pacedWindows+1):], interval)
	p.least = slices.Min(p.shortest)
}

// fast reports whether the column has several values in a window.
func (p *pace) fast(window int64) bool { return p.known() && 2*p.least <= window }

// finished reports whether the column's next value will come at or after some time.
func (p *pace) finished(end, window int64) bool {
	next := p.at + p.least
	if !p.fast(window) {
		next += p.least / jitterOneIn
	}
	return next >= end
}
