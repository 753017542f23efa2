package wire

import (
	"cmp"
	"slices"

	"patchwork/internal/floats"
	"patchwork/topology"
)

// Estimate is what is said of one sensor at one sample, in a mesh that predicts its own sensors.
type Estimate struct {
	_ struct{} `cbor:",toarray"`
	// Row is the sample's place in its span. Sensor is its node's slot times [Shape.Sensors], plus its place among
	// that node's numeric columns.
	Row, Sensor int
	// Reading is the sensor's own, or nil if it was not heard. Suspect means that its peers dispute it.
	Reading *float32
	Suspect bool
	// Heard are the nodes whose readings went in.
	Heard topology.Set
	// Values has a value and the two ends of its 90% interval for each horizon. See [Estimate.At].
	Values floats.Slice
}

// At returns the value for one of the mesh's horizons, of which the first is the present, and its interval.
func (e Estimate) At(horizon int) (value, low, high float32) {
	return e.Values[3*horizon], e.Values[3*horizon+1], e.Values[3*horizon+2]
}

func (e Estimate) fits(rows int, shape Shape) bool {
	placed := e.Row >= 0 && e.Row < rows && e.Sensor >= 0 && e.Sensor < topology.MaxNodes*shape.Sensors
	read := e.Reading == nil || finite([]float32{*e.Reading})
	return placed && read && len(e.Values) == 3*shape.Horizons && finite(e.Values)
}

func compareRows(a, b Estimate) int { return cmp.Compare(a.Row, b.Row) }

// EstimatesIn returns the estimates of the rows from..to. The caller must not change them.
func (a Answers) EstimatesIn(from, to int) []Estimate {
	first, _ := slices.BinarySearchFunc(a.Estimates, Estimate{Row: from}, compareRows)
	end, _ := slices.BinarySearchFunc(a.Estimates, Estimate{Row: to}, compareRows)
	return a.Estimates[first:end:end]
}

// Shift returns a copy of some estimates, with so much added to their rows.
func Shift(estimates []Estimate, rows int) []Estimate {
	shifted := slices.Clone(estimates)
	for i := range shifted {
		shifted[i].Row += rows
	}
	return shifted
}

// EstimateBytes returns about how much one estimate takes on the wire.
func EstimateBytes(horizons int) int { return 32 + 12*horizons }
