package forecast

import (
	"encoding/binary"
	"math"
	"slices"

	"patchwork/learner"
)

// A sensor's latent is its reading as a float32, then a byte of scale, then a byte for each of the figures below. It
// depends on nothing that was learned, so it stays readable however the readings drift.
const (
	ReadingBytes = 4
	LatentBytes  = ReadingBytes + 1 + figures
)

// The figures of a latent. All but the last are distances from the reading.
const (
	previous  = iota // the reading before
	earlier          // the one before that
	shortMean        // of the last few windows
	longMean         // of the last two dozen or so
	pastMean         // of all the Past windows, or unknown
	roughness        // the mean size of the last few steps
	figures
)

// The scale of a latent is the least power of two, in steps of a half, that is above all its figures. A figure's byte
// is the square root of its share of the scale, so that small ones keep their precision.
const (
	scaleSteps, scaleBias = 2, 128
	figureSteps           = 127
)

var unknown = float32(math.NaN())

func isUnknown(v float32) bool { return math.IsNaN(float64(v)) }

// PutReading writes a reading at the start of a latent. An unknown one starts with [learner.Missing].
func PutReading(latent []byte, reading float32) {
	binary.BigEndian.PutUint32(latent, math.Float32bits(reading))
	switch {
	case !isFinite(reading):
		binary.BigEndian.PutUint32(latent, learner.Missing<<24)
	case latent[0] == learner.Missing: // Only negative zero, and numbers as near to it, start with that byte.
		clear(latent[:ReadingBytes])
	}
}

// Reading returns the reading at the start of a latent, or NaN if it has none.
func Reading(latent []byte) float32 {
	reading := math.Float32frombits(binary.BigEndian.Uint32(latent))
	if latent[0] == learner.Missing || !isFinite(reading) {
		return unknown
	}
	return reading
}

func isFinite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }

// Encode returns a node's latent for each of its readings, which come with each of the windows before them.
func (t *Task) Encode(slot int, readings learner.Readings) []byte {
	latents, levels := learner.NewLatents(readings.Len(), t.PerNode, LatentBytes), readings.Levels()
	for row := range readings.Len() {
		for i, column := range t.Columns[slot] {
			if column.Offset >= levels.Width {
				break
			}
			past := noPast
			past[0] = levels.Values[row*levels.Width+column.Offset]
			for age := range min(readings.Spans(), Past-1) {
				past[1+age] = readings.Past(row, age)[column.Offset]
			}
			encode(latents.At(row, i), &past)
		}
	}
	return latents.Data
}

// past is a sensor's readings by their age in windows, with NaN where it had none.
type past [Past]float32

var noPast = past(slices.Repeat([]float32{unknown}, Past))

// encode writes the latent of a sensor's newest reading.
func encode(latent []byte, past *past) {
	PutReading(latent, past[0])
	if latent[0] == learner.Missing {
		return
	}
	summary, largest := past.summarise(), 0.0
	for _, figure := range summary {
		if math.Abs(figure) > largest {
			largest = math.Abs(figure)
		}
	}
	latent[ReadingBytes] = byte(min(max(math.Ceil(scaleSteps*math.Log2(largest))+scaleBias, 0), math.MaxUint8))
	for i, figure := range summary {
		latent[ReadingBytes+1+i] = learner.Missing
		if !math.IsNaN(figure) {
			root := math.Sqrt(min(math.Abs(figure)/scaleOf(latent), 1))
			latent[ReadingBytes+1+i] = byte(int8(math.Round(math.Copysign(figureSteps*root, figure))))
		}
	}
}

func scaleOf(latent []byte) float64 {
	return math.Exp2(float64(int(latent[ReadingBytes])-scaleBias) / scaleSteps)
}

// fades has the weights of the short and the long mean, by a reading's age in windows.
var fades = func() (fades [Past]struct{ short, long float64 }) {
	for age := range fades {
		fades[age].short, fades[age].long = math.Pow(shortFade, float64(age)), math.Pow(longFade, float64(age))
	}
	return fades
}()

// summarise returns the figures of the newest reading.
func (p *past) summarise() (summary [figures]float64) {
	count, shortWeight, longWeight, later := 1, 1.0, 1.0, 0.0
	for age := 1; age < Past; age++ {
		if !isFinite(p[age]) {
			continue
		}
		distance, fade := float64(p[age])-float64(p[0]), fades[age]
		if count == 1 {
			summary[previous] = distance
		}
		if count <= 2 {
			summary[earlier] = distance
		}
		summary[shortMean] += fade.short * distance
		summary[longMean] += fade.long * distance
		summary[pastMean] += distance
		summary[roughness] += fade.short * math.Abs(distance-later)
		count, shortWeight, longWeight, later = count+1, shortWeight+fade.short, longWeight+fade.long, distance
	}
	summary[shortMean] /= shortWeight
	summary[longMean] /= longWeight
	summary[roughness] /= shortWeight
	summary[pastMean] /= float64(count)
	if count < minEvidence {
		summary[pastMean] = math.NaN()
	}
	return summary
}

// A cell's features are its level, its figures, and a 1 that says that it is present.
const (
	level    = 0
	presence = 1 + figures
	features = presence + 1
)

// cell is a latent as a head reads it, in its sensor's own units. The zero cell is a missing latent.
type cell struct {
	features [features]float32
	// mean is the [profile.gauge] of the mean of the Past windows, or NaN.
	mean float32
}

func (c *cell) present() bool { return c.features[presence] != 0 }

// figureSizes is the typical size of each figure, in a sensor's steps from one window to the next.
var figureSizes = [figures]float64{2, 3, 3, 5, 8, 1}

// maxLevel keeps a wild reading from overflowing any sum.
const maxLevel = 1e4

// decode reads a latent of the profile's sensor.
func (p *profile) decode(latent []byte) (c cell) {
	reading := Reading(latent)
	if isUnknown(reading) || !p.known() {
		return c
	}
	c.features[level], c.features[presence], c.mean = p.standardise(reading), 1, unknown
	unit := scaleOf(latent) / (figureSteps * figureSteps) / float64(p.spread)
	for i, code := range latent[ReadingBytes+1 : LatentBytes] {
		if code == learner.Missing {
			continue
		}
		root := float64(int8(code))
		figure := root * math.Abs(root) * unit
		c.features[1+i] = clip(float32(figure/(figureSizes[i]*float64(p.step))), maxInput)
		if i == pastMean {
			c.mean = p.gauge(c.features[level] + float32(figure))
		}
	}
	return c
}

func clip(v, limit float32) float32 {
	switch {
	case v > limit:
		return limit
	case v < -limit:
		return -limit
	}
	return v
}
