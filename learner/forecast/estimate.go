package forecast

import (
	"slices"
)

// Estimate is what a head says of one sensor at one moment.
type Estimate struct {
	Row, Sensor int
	// Reading is the sensor's own, or NaN if it was not heard. Suspect means that its peers dispute it.
	Reading float32
	Suspect bool
	// Heard are the slots whose latents went in. A slot may be listed more than once.
	Heard []int
	// Intervals has one for each of the task's horizons. The first is the reading itself, unless that is missing or
	// suspect. Then it is a stand-in.
	Intervals []Interval
}

// Everyone stands for the slot of a speaker that estimates all the sensors, as a sink does.
const Everyone = -1

// Estimate answers for some moments, by row and then by sensor. Latents has each slot's latents for those moments, or
// nil. A sensor of which neither itself nor any peer was heard has no estimate.
//
// A node speaks for its own sensors, and for each missing one of which it has the likest peer that was heard. So every
// sensor has one speaker on an island, and a node's work does not grow with the mesh.
func (h *Head) Estimate(task *Task, speaker int, moments []Moment, latents [][]byte) []Estimate {
	var estimates []Estimate
	f := frame{head: h, latents: latents, views: make([]view, len(h.profiles))}
	candidates := h.candidates(task, speaker)
	h.pass.queries = h.pass.queries[:0]
	for row, moment := range moments {
		f.row = row
		time := h.calendar.inputs(moment)
		for _, sensor := range candidates {
			if !f.speaksFor(speaker, sensor) {
				continue
			}
			q, estimate := f.query(sensor)
			if len(estimate.Heard) == 0 {
				continue
			}
			q.time, q.estimate = time, len(estimates)
			h.pass.queries = append(h.pass.queries, q)
			if estimate.Suspect && !h.profiles[sensor].disputes(f.cell(sensor), refutingFactor, f.cell) {
				q.own = f.cell(sensor) // This second query replaces the forecasts, and leaves the stand-in.
				h.pass.queries = append(h.pass.queries, q)
			}
			estimates = append(estimates, estimate)
			if len(h.pass.queries) >= batchSize {
				h.complete(estimates)
			}
		}
	}
	h.complete(estimates)
	return estimates
}

// candidates returns the sensors that a speaker may have to speak for.
func (h *Head) candidates(task *Task, speaker int) (sensors []int) {
	isOwn := func(p peer) bool { return task.Slot(p.sensor) == speaker }
	for sensor := range h.profiles {
		p := &h.profiles[sensor]
		concerned := speaker == Everyone || task.Slot(sensor) == speaker || slices.ContainsFunc(p.peers, isOwn)
		if concerned && p.known() && task.Column(sensor).Predicted {
			sensors = append(sensors, sensor)
		}
	}
	return sensors
}

// complete runs the net on the waiting queries, and fills in their estimates.
func (h *Head) complete(estimates []Estimate) {
	queries := h.pass.queries
	if len(queries) == 0 {
		return
	}
	outputs := h.net.Infer(h.pass.load(h))
	for i := range queries {
		q := &queries[i]
		p, e := &h.profiles[q.sensor], &estimates[q.estimate]
		for horizon := range h.ahead {
			if horizon > 0 || q.own == nil {
				in := h.interval(q, outputs, i, horizon)
				e.Intervals[horizon] = Interval{p.restore(in.Value), p.restore(in.Low), p.restore(in.High)}
			}
		}
	}
	h.pass.queries = queries[:0]
}

// frame is one row of latents. It decodes and judges only those that are asked for.
type frame struct {
	head    *Head
	latents [][]byte
	row     int
	views   []view
}

// view is what a frame has worked out about a sensor. decoded and judged are one more than the row that it holds for.
type view struct {
	cell            *cell
	suspect         bool
	decoded, judged int
}

// latent returns a sensor's latent, or nil if its node was not heard.
func (f *frame) latent(sensor int) []byte {
	slot, perNode := sensor/f.head.perNode, f.head.perNode
	if f.latents[slot] == nil {
		return nil
	}
	return f.latents[slot][(f.row*perNode+sensor%perNode)*LatentBytes:][:LatentBytes]
}

func (f *frame) cell(sensor int) *cell {
	v := &f.views[sensor]
	if v.decoded != f.row+1 {
		v.decoded, v.cell = f.row+1, new(cell) // Waiting queries still point to the cells of earlier rows.
		if latent := f.latent(sensor); latent != nil {
			*v.cell = f.head.profiles[sensor].decode(latent)
		}
	}
	return v.cell
}

// believed returns a sensor's cell, or nil if it is missing or suspect.
func (f *frame) believed(sensor int) *cell {
	c, v := f.cell(sensor), &f.views[sensor]
	if v.judged != f.row+1 {
		v.judged, v.suspect = f.row+1, f.head.profiles[sensor].disputes(c, 1, f.cell)
	}
	if v.suspect || !c.present() {
		return nil
	}
	return c
}

func (f *frame) speaksFor(speaker, sensor int) bool {
	if speaker == Everyone || sensor/f.head.perNode == speaker {
		return true
	}
	if f.cell(sensor).present() {
		return false
	}
	for _, peer := range f.head.profiles[sensor].peers {
		if slot := peer.sensor / f.head.perNode; slot != sensor/f.head.perNode && f.cell(peer.sensor).present() {
			return slot == speaker
		}
	}
	return false
}

// query gathers what is believed of a sensor and its peers. The estimate has the reading for all its intervals.
func (f *frame) query(sensor int) (query, Estimate) {
	q := query{sensor: sensor, own: f.believed(sensor)}
	e := Estimate{Row: f.row, Sensor: sensor, Reading: unknown, Suspect: f.views[sensor].suspect}
	if f.cell(sensor).present() {
		e.Reading = Reading(f.latent(sensor))
	}
	e.Intervals = slices.Repeat([]Interval{{e.Reading, e.Reading, e.Reading}}, len(f.head.ahead))
	e.Heard = make([]int, 0, 1+maxPeers)
	if q.own != nil {
		e.Heard = append(e.Heard, sensor/f.head.perNode)
	}
	for i, peer := range f.head.profiles[sensor].peers {
		q.peers[i] = f.believed(peer.sensor)
		if q.peers[i] != nil {
			e.Heard = append(e.Heard, peer.sensor/f.head.perNode)
		}
	}
	return q, e
}
