package forecast

import (
	"math"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// The net's inputs are the sensor's own cell, a mean of its peers' cells for each pool, its identity, and the time.
const (
	firstPool     = features
	firstIdentity = firstPool + pools*features
	firstTime     = firstIdentity + identityWidth
	// The time is the sine and cosine of so many harmonics of the day, and whether it is the weekend.
	harmonics  = 4
	timeInputs = 2*harmonics + 1
	inputWidth = firstTime + timeInputs
)

// basePool is the pool whose level the net starts from when it lacks the sensor's own.
const basePool = 1

const day = 24 * 60 * 60 * 1000

// calendar says which parts of the time a head has learned to use.
type calendar struct{ daily, weekly bool }

func fitCalendar(moments []Moment) calendar {
	hours, weekendHours := map[int64]bool{}, map[int64]bool{}
	for _, moment := range moments {
		hour := moment.Local / (day / 24)
		hours[hour] = true
		if isWeekend(moment) {
			weekendHours[hour] = true
		}
	}
	daily := len(hours) >= minDays*24
	return calendar{daily: daily, weekly: daily && len(weekendHours) >= 24}
}

// isWeekend relies on 1970 having begun on a Thursday.
func isWeekend(m Moment) bool { return (m.Local/day+3)%7 >= 5 }

func (c calendar) inputs(m Moment) (inputs [timeInputs]float32) {
	if !c.daily || m.Local == 0 {
		return inputs
	}
	for i := range harmonics {
		sin, cos := math.Sincos(2 * math.Pi * float64(i+1) * float64(m.Local%day) / day)
		inputs[2*i], inputs[2*i+1] = float32(sin), float32(cos)
	}
	if c.weekly && isWeekend(m) {
		inputs[2*harmonics] = 1
	}
	return inputs
}

// query asks the net about one sensor at one moment. A cell that is missing or masked is nil.
type query struct {
	sensor int
	own    *cell
	peers  [maxPeers]*cell
	time   [timeInputs]float32
	// estimate is the number of the estimate that the answer goes into.
	estimate int

	// load sets these. The net's outputs are distances from base. A pool's presence is the weight of the peers heard.
	base   float32
	pooled [pools][features]float32
}

// pass takes a batch of queries through a head's net.
type pass struct {
	queries []query
	// bySample has a row of inputs for each query, and x is its transpose, which the net takes.
	bySample, x learner.Matrix
}

// load returns the net's input for the queries.
func (p *pass) load(h *Head) learner.Matrix {
	p.bySample.Zero(len(p.queries), inputWidth)
	for i := range p.queries {
		p.queries[i].load(h, p.bySample.Row(i))
	}
	p.x.Transpose(p.bySample)
	return p.x
}

// load writes the query's inputs into x, which must be zero. The peers' levels are given as distances from the base,
// so that a change that all sensors share leaves most inputs as they were.
func (q *query) load(h *Head, x []float32) {
	q.pool(h)
	q.base = q.pooled[basePool][level]
	if q.own != nil {
		q.base = q.own.features[level]
		copy(x, q.own.features[:])
	}
	x[level] = clip(q.base, maxInput)
	for pool := range pools {
		if q.pooled[pool][presence] > 0 {
			copy(x[firstPool+pool*features:], q.pooled[pool][:])
			x[firstPool+pool*features+level] = clip(q.pooled[pool][level]-q.base, maxInput)
		}
	}
	copy(x[firstIdentity:], h.identity(h.weights, q.sensor))
	copy(x[firstTime:], q.time[:])
}

// pool averages the cells of the peers that were heard.
func (q *query) pool(h *Head) {
	q.pooled = [pools][features]float32{}
	peers, shares := h.profiles[q.sensor].peers, h.shares[q.sensor*maxPeers*pools:]
	for i := range peers {
		if q.peers[i] == nil {
			continue
		}
		f := peers[i].oriented(q.peers[i])
		for pool := range pools {
			share, sum := shares[i*pools+pool], &q.pooled[pool]
			for j := range features {
				sum[j] += share * f[j]
			}
		}
	}
	for pool := range pools {
		if heard := q.pooled[pool][presence]; heard > 0 {
			kernel.Scale(q.pooled[pool][:presence], 1/heard)
		}
	}
}

// oriented returns a peer's features as the sensor would have them. A peer that falls when the sensor rises is turned
// upside down.
func (p *peer) oriented(c *cell) [features]float32 {
	f := c.features
	if p.likeness < 0 {
		for i := range roughness {
			f[1+i] = -f[1+i]
		}
	}
	f[level] = p.gain*f[level] + p.offset
	return f
}

// backward adds to grads the gradient of the sensor's own weights, given that of the query's inputs and of its base.
// It clobbers dx. An input that was cut off is treated as if it had not been.
func (q *query) backward(h *Head, grads, dx []float32, dBase float32) {
	kernel.Add(h.identity(grads, q.sensor), dx[firstIdentity:firstTime])
	dBase += dx[level]
	for pool := range pools {
		dBase -= dx[firstPool+pool*features+level]
	}
	if q.own == nil {
		dx[firstPool+basePool*features+level] += dBase
	}

	// After this loop, the gradient of a heard peer's share in a pool is the dot product of its cell with dPools.
	var dPools [pools][features]float32
	var common [pools]float32
	for pool := range pools {
		heard, d := q.pooled[pool][presence], &dPools[pool]
		if heard == 0 {
			return
		}
		copy(d[:], dx[firstPool+pool*features:])
		common[pool] = d[presence] * heard
		for j := range presence {
			d[j] /= heard
			d[presence] -= d[j] * q.pooled[pool][j]
		}
	}
	peers, shares := h.profiles[q.sensor].peers, h.shares[q.sensor*maxPeers*pools:]
	dAttention := h.attention(grads, q.sensor)
	for i := range peers {
		var dShares [pools]float32
		if q.peers[i] != nil {
			for j, f := range peers[i].oriented(q.peers[i]) {
				for pool := range pools {
					dShares[pool] += f * dPools[pool][j]
				}
			}
		}
		for pool := range pools {
			dAttention[i*pools+pool] += shares[i*pools+pool] * (dShares[pool] - common[pool])
		}
	}
}
