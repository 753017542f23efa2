package forecast

import (
	"cmp"
	"math"
	"slices"

	"patchwork/learner/kernel"
)

// profile is what a head knows of one sensor, besides its weights.
type profile struct {
	// A reading's level is its distance from mean, in spreads. The spread is zero if the head does not know the sensor.
	mean, spread float32
	// knee is zero, unless the second opinion compares the sensor's readings by their ratio. See [profile.gauge].
	knee float32
	// These are typical distances between levels: step from one window to the next, gap from the likest peer on
	// another node, and moves over each horizon.
	step, gap float32
	moves     []float32
	// peers are the sensors most like it, the likest first.
	peers []peer
}

// peer is a sensor as another sees it.
type peer struct {
	sensor int
	// likeness is the correlation of the two sensors' readings, which may be negative.
	likeness float32
	// Its level times gain, plus offset, has the sensor's own mean and spread over the rows that both have.
	gain, offset float32
	witness      witness
}

// sign returns -1 for a peer that falls when the sensor rises, and otherwise 1.
func (p *peer) sign() float32 { return float32(math.Copysign(1, float64(p.likeness))) }

// minDistance keeps the units of a sensor that hardly changes from being zero.
const minDistance = 1e-3

func (p *profile) known() bool { return p.spread > 0 }

func (p *profile) standardise(reading float32) float32 {
	return clip(float32((float64(reading)-float64(p.mean))/float64(p.spread)), maxLevel)
}

// restore undoes standardise.
func (p *profile) restore(level float32) float32 {
	return clip(float32(float64(p.mean)+float64(p.spread)*float64(level)), math.MaxFloat32)
}

// unit returns the distance between levels that an output of 1 stands for, at a horizon.
func (p *profile) unit(horizon int, ownHeard bool) float32 {
	if ownHeard {
		return p.moves[horizon]
	}
	return max(p.gap, p.moves[horizon])
}

// fitProfiles surveys a history that has no held rows. It leaves the witnesses to [Head.fitWitnesses].
func fitProfiles(task *Task, history History) []profile {
	rows := history.rows(surveyRows, func(row int) bool { return !history.held(row) })
	next, later := history.rowsAhead(rows, []int{0, 1}), history.rowsAhead(rows, task.Ahead)
	profiles, surveys := make([]profile, task.Sensors()), make([]survey, task.Sensors())
	for sensor, series := range history.Readings {
		p := &profiles[sensor]
		p.mean, p.spread = fitUnits(series)
		if !p.known() {
			continue
		}
		p.knee = p.fitKnee(series)
		p.step = p.meanMove(series, next, 1)
		for horizon := range task.Ahead {
			p.moves = append(p.moves, p.meanMove(series, later, horizon))
		}
		surveys[sensor] = p.survey(series, rows)
	}
	for sensor := range profiles {
		if profiles[sensor].known() {
			profiles[sensor].choosePeers(task, sensor, surveys)
		}
	}
	return profiles
}

// fitUnits returns a series' mean and spread, which a few wild readings do not move. Both are zero if it is too short.
func fitUnits(series []float32) (mean, spread float32) {
	const wildShare = 0.002
	readings := slices.DeleteFunc(slices.Clone(series), isUnknown)
	if len(readings) < minReadings {
		return 0, 0
	}
	slices.Sort(readings)
	wild := int(math.Ceil(wildShare * float64(len(readings))))
	if tame := readings[wild : len(readings)-wild]; tame[0] < tame[len(tame)-1] {
		readings = tame
	}
	var sum, squares float64
	for _, reading := range readings {
		sum += float64(reading)
	}
	centre := sum / float64(len(readings))
	for _, reading := range readings {
		squares += (float64(reading) - centre) * (float64(reading) - centre)
	}
	spread = float32(math.Sqrt(squares / float64(len(readings))))
	return float32(centre), cmp.Or(spread, minDistance*max(abs(float32(centre)), 1))
}

// meanMove returns how far the level goes, on average, between the rows at horizon 0 and those at another horizon.
func (p *profile) meanMove(series []float32, later [][]int, horizon int) float32 {
	var sum, count float32
	for _, rows := range later {
		if rows[horizon] < 0 {
			continue
		}
		move := p.standardise(series[rows[horizon]]) - p.standardise(series[rows[0]])
		if !isUnknown(move) {
			sum += min(abs(move), maxInput)
			count++
		}
	}
	if count == 0 {
		return 1
	}
	return max(sum/count, minDistance)
}

// survey is a sensor's levels at some rows, their squares, and 1 where it has one. All three are zero at a gap.
type survey struct{ levels, squares, present []float32 }

func (p *profile) survey(series []float32, rows []int) survey {
	s := survey{make([]float32, len(rows)), make([]float32, len(rows)), make([]float32, len(rows))}
	for i, row := range rows {
		if !isUnknown(series[row]) {
			s.levels[i], s.present[i] = clip(p.standardise(series[row]), maxInput), 1
		}
	}
	kernel.Mul(s.squares, s.levels, s.levels)
	return s
}

// compare returns another sensor as a peer, from the rows that both have. Its likeness is zero if those are too few.
func (s survey) compare(sensor int, other survey) peer {
	p, count := peer{sensor: sensor, gain: 1}, kernel.Dot(s.present, other.present)
	if count < minReadings {
		return p
	}
	sum, otherSum := kernel.Dot(s.levels, other.present), kernel.Dot(other.levels, s.present)
	variance := kernel.Dot(s.squares, other.present) - sum*sum/count
	otherVariance := kernel.Dot(other.squares, s.present) - otherSum*otherSum/count
	if min(variance, otherVariance) < minDistance {
		return p
	}
	covariance := kernel.Dot(s.levels, other.levels) - sum*otherSum/count
	p.likeness = clip(covariance/float32(math.Sqrt(float64(variance*otherVariance))), 1)
	p.gain = p.sign() * min(float32(math.Sqrt(float64(variance/otherVariance))), maxInput)
	p.offset = (sum - p.gain*otherSum) / count
	return p
}

func (p *profile) choosePeers(task *Task, sensor int, surveys []survey) {
	const minGap = 0.1 // The net is not exact enough to use a smaller unit.
	var candidates []peer
	for other := range surveys {
		if other != sensor && surveys[other].levels != nil {
			candidates = append(candidates, surveys[sensor].compare(other, surveys[other]))
		}
	}
	slices.SortStableFunc(candidates, func(a, b peer) int { return cmp.Compare(abs(b.likeness), abs(a.likeness)) })
	siblings, best := 0, float32(0)
	for _, candidate := range candidates {
		if task.Slot(candidate.sensor) == task.Slot(sensor) {
			siblings++
			if siblings > maxSiblings {
				continue
			}
		} else {
			best = max(best, abs(candidate.likeness))
		}
		if len(p.peers) < maxPeers {
			p.peers = append(p.peers, candidate)
		}
	}
	p.gap = max(float32(math.Sqrt(float64(1-best*best)))/2, minGap)
}

func abs(v float32) float32 { return float32(math.Abs(float64(v))) }

// quantile sorts some values, and returns the one that has a share of them below it.
func quantile(values []float32, share float64) float32 {
	slices.Sort(values)
	return values[min(int(share*float64(len(values))), len(values)-1)]
}
