// Package forecast is what relay learns when there are no labels: each sensor's readings, now and ahead, from its own
// recent past and that of the sensors most like it. A sensor is one numeric column of one node.
//
// A sensor's latent is its reading with a summary of its past (latent.go). One small net serves all sensors (head.go).
// It is told which sensor it speaks for, and pools the latents of a fixed number of that sensor's peers (profile.go,
// inputs.go). Without the sensor's own latent, its answer for the present is a stand-in. A sensor whose recent mean is
// far from what its peers expect is suspect, and counts as missing (opinion.go).
//
// The package opens no socket or file, reads no clock and draws no global randomness.
package forecast

// Task says which sensors a mesh has, and what it predicts of them. A sensor's number is its node's slot times PerNode,
// plus its place among that node's Columns.
type Task struct {
	// Columns has each slot's numeric columns, of which there are at most PerNode.
	Columns [][]Column
	PerNode int
	// Ahead has the horizons, in windows. They ascend from 0, which is the present.
	Ahead []int
	// Moment returns when a sample was.
	Moment func(sample int64) Moment
}

// Column is one sensor.
type Column struct {
	Name string
	// Offset is its place among the values of its node's reading.
	Offset int
	// Predicted is false for a sensor that only informs the others.
	Predicted bool
}

// Moment is when a sample was.
type Moment struct {
	// Window rises by one from each window to the next.
	Window int64
	// Local is the milliseconds since 1970 on the scene's wall clock, or zero if the date is unknown.
	Local int64
}

// Sensors returns how many numbers the task has for sensors. Those of a node with few columns are not all in use.
func (t *Task) Sensors() int { return len(t.Columns) * t.PerNode }

// Slot returns the node that a sensor belongs to.
func (t *Task) Slot(sensor int) int { return sensor / t.PerNode }

// Column describes a sensor. It returns the zero Column for a number that is not in use.
func (t *Task) Column(sensor int) Column {
	if sensor < 0 || sensor >= t.Sensors() || sensor%t.PerNode >= len(t.Columns[t.Slot(sensor)]) {
		return Column{}
	}
	return t.Columns[t.Slot(sensor)][sensor%t.PerNode]
}

// Moments returns when each of some samples was.
func (t *Task) Moments(samples []int64) []Moment {
	moments := make([]Moment, len(samples))
	for i, sample := range samples {
		moments[i] = t.Moment(sample)
	}
	return moments
}

// MinRows returns how many windows of readings a mesh gathers before it first trains itself.
func (t *Task) MinRows() int { return minRows + 2*t.Ahead[len(t.Ahead)-1] }

// Interval is a value, and the bounds that hold the truth nine times in ten.
type Interval struct{ Value, Low, High float32 }
