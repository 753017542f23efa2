package flight

import (
	"math"

	"patchwork/topology"
)

// nudge carries the drone just past the edge of a node's range, so that rounding
// cannot leave it on the wrong side.
const nudge = 1e-9

// drone is a position and a clock on a route. It knows nothing of the mesh.
type drone struct {
	Plan
	at      topology.Point
	seconds float64
	// next is the waypoint that it is heading for or hovering at, and waited how
	// long it has hovered there.
	next   int
	waited float64
	// moved is told after each change of at or seconds.
	moved func()
}

func (d *drone) landed() bool { return d.next == len(d.Route) }

func (d *drone) reaches(node topology.Point) bool {
	return !d.landed() && d.at.Distance(node) <= d.Range
}

// cruise flies on until it reaches a waypoint, or one of the nodes comes into range
// or goes out of it.
func (d *drone) cruise(nodes []topology.Point) {
	if d.at == d.Route[d.next] {
		d.leaveWaypoint()
		return
	}
	distance := math.Inf(1)
	for _, node := range nodes {
		distance = min(distance, d.toEdge(node))
	}
	d.advance(distance)
}

// transmit spends time on the air with a node, hovering at waypoints as the plan
// allows. It stops early, and returns false, if the node goes out of range.
func (d *drone) transmit(seconds float64, node topology.Point) bool {
	for until := d.seconds + seconds; d.reaches(node); {
		left := until - d.seconds
		switch {
		case left <= nudge:
			return true
		case d.at != d.Route[d.next]:
			d.advance(min(left*d.Speed, d.toEdge(node)))
		case d.waited < d.Hover:
			wait := min(left, d.Hover-d.waited)
			d.waited, d.seconds = min(d.Hover, d.waited+left), d.seconds+wait
			d.moved()
		default:
			d.leaveWaypoint()
		}
	}
	return false
}

func (d *drone) leaveWaypoint() { d.next, d.waited = d.next+1, 0 }

// advance flies some way towards the next waypoint, and never past it.
func (d *drone) advance(distance float64) {
	to := d.Route[d.next]
	if leg := d.at.Distance(to); distance < leg {
		to = topology.Point{X: d.at.X + (to.X-d.at.X)*distance/leg, Y: d.at.Y + (to.Y-d.at.Y)*distance/leg}
	} else {
		distance = leg
	}
	d.at, d.seconds = to, d.seconds+distance/d.Speed
	d.moved()
}

// toEdge returns how far ahead the present heading crosses the edge of a node's
// range, or infinity if it never does.
func (d *drone) toEdge(node topology.Point) float64 {
	to := d.Route[d.next]
	leg := d.at.Distance(to)
	dx, dy := (to.X-d.at.X)/leg, (to.Y-d.at.Y)/leg
	ahead, aside := (node.X-d.at.X)*dx+(node.Y-d.at.Y)*dy, (node.X-d.at.X)*dy-(node.Y-d.at.Y)*dx
	halfChord := math.Sqrt(max(0, d.Range*d.Range-aside*aside))
	switch {
	case d.reaches(node):
		return max(0, ahead+halfChord) + nudge
	case halfChord > 0 && ahead > 0:
		return max(0, ahead-halfChord) + nudge
	}
	return math.Inf(1)
}
