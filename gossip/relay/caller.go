package relay

import (
	"math"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
)

// A live mesh that needs no labels trains with no order. Its manifest, which the operator has signed, stands for one.
// A node calls for a run in its report, and every node that hears of it acts as if that run had been ordered. A call
// carries no settings, is heeded only for the very next run, and counts among the [wire.MaxOwnRuns] that may follow the
// operator's last order. So it gives a member no power that publishing a new table does not.

// ordered returns the last run that the operator has ordered, or that a node has called for.
func (p *planner) ordered() uint64 { return max(p.mesh.Order().Run, p.called) }

// lastRun returns the last run that has been ordered or finished.
func (p *planner) lastRun() uint64 {
	if p.parent == nil {
		return p.mesh.Order().Run
	}
	return max(p.mesh.Order().Run, p.parent.Run)
}

// call makes the next run due, if the mesh may start one by itself.
func (p *planner) call() {
	if p.method.Forecast != nil && !p.rolledBack() && p.lastRun() < p.mesh.Order().Run+wire.MaxOwnRuns {
		p.called = p.lastRun() + 1
	}
}

// updateCall forgets a call whose run is over, and joins another node's call for the next one.
func (p *planner) updateCall() {
	if p.method.Forecast == nil {
		return
	}
	last := p.lastRun()
	if p.called <= last || p.rolledBack() {
		p.called = 0
	}
	if p.called == 0 && slices.ContainsFunc(p.mesh.Reports(), func(r *wire.Report) bool { return r.Calls == last+1 }) {
		p.call()
	}
}

// caller calls for a run when the node has enough live readings that the installed head has not learned from.
type caller struct {
	mesh *gossip.Mesh
	plan *planner

	// live is whether the node has been given a live reading since it started.
	// hasCalled is whether it has called for a run since then.
	live, hasCalled bool
	// fresh counts the windows with a reading that are new to the model countedFor. It is stale until counted is set.
	fresh             int
	countedFor        *Model
	counted, counting bool

	// expected has the node's own forecasts at the shortest horizon, oldest first, until their windows come.
	expected []expectation
	// checked is the last window whose readings were compared with those, and missRate how many have lately missed.
	checked  int64
	missRate float64
}

// expectation is the interval in which a sensor's reading should lie in some window.
type expectation struct {
	window    int64
	sensor    int
	low, high float32
}

// played counts a live window, unless the model has learned from it. An undated one is not recorded, so no run could.
func (c *caller) played(p gossip.Play) {
	if !wire.Dated(p.Span.First) {
		return
	}
	c.live = true
	if model := c.plan.parent; model == nil || p.Span.First > model.Last {
		c.fresh += countReadings(c.plan.method.Forecast, c.mesh.Self(), p.Readings)
	}
}

// countReadings returns how many of a node's readings have a value of a predicted sensor.
func countReadings(task *forecast.Task, slot int, readings learner.Readings) (count int) {
	levels := readings.Levels()
	for row := range levels.Len() {
		values := levels.Slice(row, row+1).Values
		has := func(c forecast.Column) bool {
			return c.Predicted && c.Offset < len(values) && !math.IsNaN(float64(values[c.Offset]))
		}
		if slices.ContainsFunc(task.Columns[slot], has) {
			count++
		}
	}
	return count
}

// advance calls for a run if one is wanted, and none is under way that has this node's readings.
func (c *caller) advance() {
	if !c.live || c.counting {
		return
	}
	if !c.counted || c.countedFor != c.plan.parent {
		c.recount()
		return
	}
	own := c.mesh.Held(wire.KindTable, c.mesh.Self())
	starved := c.plan.tableBytes == 0 && own != nil && own.Run >= c.plan.due
	if c.plan.called == 0 && (c.plan.due == 0 || starved) && c.fresh >= c.needed() && c.mesh.CaughtUp() {
		c.hasCalled = true
		c.plan.call()
		c.plan.update()
	}
}

// needed returns how many fresh readings are worth a run.
func (c *caller) needed() int {
	model, first := c.plan.parent, c.plan.method.Forecast.MinRows()
	switch {
	case model == nil || model.Encoder(c.mesh.Self()) == 0:
		return first
	case c.missRate > maxMissRate:
		return max(int(driftedShare*float64(model.Rows)), first/2)
	}
	return max(int(grownShare*float64(model.Rows)), first/2)
}

// recount counts the readings on the node's disk that came after the installed model's. All of them count if there is
// no model. So they do if its run had no table of this node's, but only once, or a node whose tables never arrive
// would call for one run after another.
func (c *caller) recount() {
	model, task, self := c.plan.parent, c.plan.method.Forecast, c.mesh.Self()
	c.counting, c.fresh, c.missRate = true, 0, 0
	leftOut := model == nil || (model.given(self) == tableRank{} && !c.hasCalled)
	var stored int
	c.mesh.WorkOnDisk(func() {
		samples, readings, err := c.mesh.Data().Examples()
		if err != nil {
			return // The fault shows when the node makes its table.
		}
		first := 0
		if !leftOut {
			first, _ = slices.BinarySearch(samples, model.Last+1)
		}
		stored = countReadings(task, self, readings.Slice(first, len(samples)))
	}, func() {
		c.counting, c.counted, c.countedFor = false, true, model
		c.fresh = max(c.fresh, stored) // The windows that were played meanwhile may be among those stored.
	})
}

// answered compares the node's own readings in a live window with what it had forecast, and notes its new forecasts.
func (c *caller) answered(record wire.Record) {
	task := c.plan.method.Forecast
	window := task.Moment(record.Span.First).Window
	if !wire.Dated(record.Span.First) || window <= c.checked {
		return
	}
	c.expected = slices.DeleteFunc(c.expected, func(x expectation) bool { return x.window < window })
	for _, e := range record.Answers.Estimates {
		if task.Slot(e.Sensor) != c.mesh.Self() || e.Reading == nil || e.Suspect {
			continue
		}
		c.checked = window
		isDue := func(x expectation) bool { return x.window == window && x.sensor == e.Sensor }
		if at := slices.IndexFunc(c.expected, isDue); at >= 0 {
			c.missRate *= 1 - 1.0/missMemory
			if *e.Reading < c.expected[at].low || *e.Reading > c.expected[at].high {
				c.missRate += 1.0 / missMemory
			}
		}
		_, low, high := e.At(1)
		c.expected = append(c.expected, expectation{window + int64(task.Ahead[1]), e.Sensor, low, high})
	}
}
