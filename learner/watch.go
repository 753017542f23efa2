package learner

import (
	"math"
	"slices"
)

// Verdict is what a Watch makes of one reading.
type Verdict uint8

// The verdicts. A reading that is not Healthy should count as missing.
const (
	Healthy    Verdict = iota
	Stuck              // unchanged for ten times the longest steady run in training
	OutOfRange         // wildly beyond anything seen in training
)

// String returns the verdict in words.
func (v Verdict) String() string {
	return [...]string{Healthy: "healthy", Stuck: "stuck", OutOfRange: "out of range"}[v]
}

const (
	// A sensor is stuck when it has been steady stuckFactor times as long as it ever was in
	// training. A lower factor would notice sooner, and silence more sensors that are only resting.
	stuckFactor = 10
	// A value is out of range when it lies wildFactor of its column's magnitudes outside the
	// training range. A lower factor would take a real but rare event for a fault.
	wildFactor = 10
	// A training set of fewer than seasonedRows has seen less of the world, and gets a wider
	// range in proportion.
	seasonedRows = 5000
	// restlessRows rows without a repeat show that a sensor never rests. The rows needed grow
	// as the fourth power of its longest steady run, so a run of two needs 1,600.
	restlessRows = 100
)

// habits is what a sensor did in training.
type habits struct {
	steady    int       // the longest run of equal readings; 0 if the sensor is never Stuck
	low, high []float32 // the limits of each column; none for pixels
}

func learnHabits(r Readings) habits {
	var run steadyRun
	var rows, longest int
	for row := range r.Len() {
		if !r.Absent(row) {
			rows, longest = rows+1, max(longest, run.extend(r, row))
		}
	}
	var h habits
	if trusted(longest, rows) {
		h.steady = longest
	}
	if r.IsImage() {
		return h
	}
	margin := wildFactor * max(1, seasonedRows/float64(max(rows, 1)))
	for column := range r.Width {
		low, high := math.Inf(1), math.Inf(-1)
		for i := column; i < len(r.Values); i += r.Width {
			if v := r.Values[i]; finite(v) {
				low, high = min(low, float64(v)), max(high, float64(v))
			}
		}
		if low < high {
			reach := margin * max(high-low, high, -low)
			low, high = low-reach, high+reach
		} else { // a column that never moved gives no sense of scale
			low, high = math.Inf(-1), math.Inf(1)
		}
		h.low = append(h.low, float32(max(low, -math.MaxFloat32)))
		h.high = append(h.high, float32(min(high, math.MaxFloat32)))
	}
	return h
}

// trusted reports whether training was long enough to show how long a sensor can stay
// steady. A few rows are enough for a sensor that hardly repeats itself. A sensor that
// rests, as a light or motion sensor does, may not have been through a night yet.
func trusted(longest, rows int) bool {
	if rows < seasonedRows {
		return math.Pow(float64(longest), 4) <= float64(rows/restlessRows)
	}
	return longest <= min(rows/stuckFactor, maxDimension)
}

// steadyRun counts how many readings in a row have been the same.
type steadyRun struct {
	last   Readings
	length int
}

func (s *steadyRun) extend(r Readings, row int) int {
	now := r.Slice(row, row+1)
	same := func(a, b float32) bool { return a == b || (isNaN(a) && isNaN(b)) }
	if !slices.Equal(now.Pixels, s.last.Pixels) || !slices.EqualFunc(now.Values, s.last.Values, same) {
		s.last.Pixels = append(s.last.Pixels[:0], now.Pixels...)
		s.last.Values = append(s.last.Values[:0], now.Values...)
		s.length = 0
	}
	s.length = min(s.length, math.MaxInt-1) + 1
	return s.length
}

// Watch judges a sensor's readings against what it did in training. It errs
// towards Healthy: a false alarm silences a working sensor.
type Watch struct {
	habits habits
	run    steadyRun
}

// Excuse ends the steady run. It is for a reading that repeats an earlier value in place of a new one,
// which says nothing about whether the sensor is stuck.
func (w *Watch) Excuse() { w.run.length = 0 }

// Check returns a verdict for each reading. Readings come in time order, and
// a steady run carries over from one call to the next. An absent reading is
// Healthy, and neither ends a run nor lengthens it.
func (w *Watch) Check(r Readings) []Verdict {
	r = r.Levels()
	verdicts := make([]Verdict, r.Len())
	for row := range verdicts {
		if r.Absent(row) {
			continue
		}
		if run := w.run.extend(r, row); w.habits.steady > 0 && run >= stuckFactor*w.habits.steady {
			verdicts[row] = Stuck
		}
		for column, low := range w.habits.low {
			if v := r.Values[row*r.Width+column]; v < low || v > w.habits.high[column] {
				verdicts[row] = OutOfRange
			}
		}
	}
	return verdicts
}
