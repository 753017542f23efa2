package forecast

import (
	"cmp"
	"math"
	"slices"
)

// witness says what a peer expects of a sensor: that the mean of its Past windows is near offset + slope * the peer's
// own mean. How near depends on where the peer's mean lies, since many sensors differ more when they read high.
//
// All of it is fitted with medians, so a sensor that has lied for a part of its history is still held to the rest.
type witness struct {
	offset, slope float32
	// low and high are the tolerances in the lower and the upper half of the peer's range. They are zero for a peer
	// that is no witness.
	low, high float32
	// usual is that range.
	usual usualRange
}

// fitKnee finds out whether a sensor measures an amount, such as dust or rain, which is never negative, often near
// zero and mostly below its mean. Two such sensors differ by a factor, and not by a distance.
func (p *profile) fitKnee(series []float32) float32 {
	const maxMean, minSkew, kneeShare = 2.5, 0.1, 0.2 // All are in spreads.
	readings := slices.DeleteFunc(slices.Clone(series), isUnknown)
	if quantile(readings, 0.01) < 0 || p.mean > maxMean*p.spread || p.standardise(quantile(readings, 0.5)) > -minSkew {
		return 0
	}
	return kneeShare * p.spread
}

// gauge puts a level on the scale on which sensors are compared. For an amount that is logarithmic above the knee, and
// about the same as the level near the sensor's mean.
func (p *profile) gauge(level float32) float32 {
	level = clip(level, maxLevel)
	if p.knee == 0 {
		return level
	}
	mean, step := float64(p.mean)/float64(p.knee), float64(p.spread)/float64(p.knee)
	return float32((math.Asinh(mean+step*float64(level)) - math.Asinh(mean)) * math.Hypot(mean, 1) / step)
}

// usualRange is the extremes and the quartiles of some means.
type usualRange struct{ least, lower, upper, most float32 }

// objection returns 1 if a sensor's mean is too high for the witness's own by some factor of the tolerance, -1 if it is
// too low, and otherwise 0.
func (w *witness) objection(mean, own, factor float32) int {
	share := min(max((own-w.usual.lower)/max(w.usual.upper-w.usual.lower, minDistance), 0), 2)
	allowed := max(w.low+share*(w.high-w.low), min(w.low, w.high))
	beyond, fromMiddle := max(0, own-w.usual.most, w.usual.least-own), abs(own-(w.usual.lower+w.usual.upper)/2)
	allowed += extrapolation * abs(w.slope) * min(extrapolationOnset*beyond, fromMiddle)
	switch excess := mean - w.offset - w.slope*own; {
	case excess > factor*allowed:
		return 1
	case excess < -factor*allowed:
		return -1
	}
	return 0
}

// disputes reports whether most of a sensor's witnesses object to its cell, and in the same direction.
func (p *profile) disputes(own *cell, factor float32, cellOf func(sensor int) *cell) bool {
	if !own.present() || isUnknown(own.mean) {
		return false
	}
	witnesses, objections := 0, 0
	for i := 0; i < len(p.peers) && witnesses < maxWitnesses; i++ {
		w := &p.peers[i].witness
		if w.low == 0 {
			continue
		}
		if c := cellOf(p.peers[i].sensor); c.present() && !isUnknown(c.mean) {
			witnesses++
			objections += w.objection(own.mean, c.mean, factor)
		}
	}
	return witnesses >= minWitnesses && 2*max(objections, -objections) > witnesses
}

// fitWitnesses learns what each sensor's peers may expect of it.
func (h *Head) fitWitnesses(e *examples) {
	const fitRows = 512 // Means change slowly, so more rows would add little.
	stride := len(e.cells)/fitRows + 1
	for sensor := range h.profiles {
		for i := range h.profiles[sensor].peers {
			peer := &h.profiles[sensor].peers[i]
			var pairs [][2]*cell
			for row := 0; row < len(e.cells) && abs(peer.likeness) >= minLikeness; row += stride {
				own, other := &e.cells[row][sensor], &e.cells[row][peer.sensor]
				if own.present() && other.present() && !isUnknown(own.mean+other.mean) {
					pairs = append(pairs, [2]*cell{own, other})
				}
			}
			if len(pairs) >= minReadings {
				peer.witness = fitWitness(&h.profiles[sensor], &h.profiles[peer.sensor], pairs, peer.sign())
			}
		}
	}
}

// fitWitness takes pairs of cells in order of time, the sensor's and then the witness's.
func fitWitness(sensor, peer *profile, pairs [][2]*cell, sign float32) (w witness) {
	each := func(pairs [][2]*cell, of func(own, other *cell) float32) []float32 {
		values := make([]float32, len(pairs))
		for i, pair := range pairs {
			values[i] = of(pair[0], pair[1])
		}
		return values
	}
	means := each(pairs, func(_, other *cell) float32 { return other.mean })
	ownMeans := each(pairs, func(own, _ *cell) float32 { return own.mean })
	w.slope = sign * clip(usualChange(ownMeans)/usualChange(means), maxInput)
	w.offset = quantile(each(pairs, func(own, other *cell) float32 { return own.mean - w.slope*other.mean }), 0.5)
	w.usual = usualRange{quantile(means, 0), quantile(means, 0.25), quantile(means, 0.75), quantile(means, 1)}

	// A short history has few different means, which a line fits too well. The single readings then set the tolerance.
	distance := func(own, other float32) float32 { return abs(own - w.offset - w.slope*other) }
	allowed := func(pairs [][2]*cell) float32 {
		ofMeans := each(pairs, func(own, other *cell) float32 { return distance(own.mean, other.mean) })
		ofReadings := each(pairs, func(own, other *cell) float32 {
			return distance(sensor.gauge(own.features[level]), peer.gauge(other.features[level]))
		})
		return max(tolerance*quantile(ofMeans, 0.5), noiseTolerance*quantile(ofReadings, 0.5), minTolerance)
	}
	// A lie may fill most of one half of the range, so neither half is allowed much more than the whole.
	const maxShare = 2
	most := maxShare * allowed(pairs)
	slices.SortFunc(pairs, func(a, b [2]*cell) int { return cmp.Compare(a[1].mean, b[1].mean) })
	w.low, w.high = min(allowed(pairs[:len(pairs)/2]), most), min(allowed(pairs[len(pairs)/2:]), most)
	return w
}

// usualChange returns the median distance between values that are near in time. A fault that sets in and stays changes
// few of those distances.
func usualChange(values []float32) float32 {
	const lags = 16 // The longest lag is one part in so many of the series.
	var changes []float32
	for _, lag := range []int{len(values)/lags + 1, len(values)/(2*lags) + 1} {
		for i := lag; i < len(values); i++ {
			changes = append(changes, abs(values[i]-values[i-lag]))
		}
	}
	return max(quantile(changes, 0.5), minDistance)
}
