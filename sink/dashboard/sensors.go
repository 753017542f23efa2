package dashboard

import (
	"fmt"
	"slices"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/learner/forecast"
	"patchwork/manifest"
)

const (
	// maxEstimated is how many samples a sensor's chart covers, in a mesh that predicts its own sensors.
	maxEstimated = 120
	// intervalDigits is how many digits of its interval's width an estimate resolves.
	intervalDigits = 2
)

// sensor is a column that the mesh predicts.
type sensor struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	Slot   int    `json:"slot"`
}

func describeSensors(task *forecast.Task) (sensors []sensor) {
	if task == nil {
		return nil
	}
	for number := range task.Sensors() {
		if column := task.Column(number); column.Predicted {
			sensors = append(sensors, sensor{Number: number, Name: column.Name, Slot: task.Slot(number)})
		}
	}
	return sensors
}

// estimated is one sample's estimates, by ascending sensor. Its window rises by one with each step of time.
type estimated struct {
	moment
	window int64
	all    []wire.Estimate
}

// doubt says why an estimate of the present is a stand-in, and is "" if it is the reading.
func doubt(e wire.Estimate) string {
	switch {
	case e.Reading == nil:
		return "dead"
	case e.Suspect:
		return "suspect"
	}
	return ""
}

func doubts(estimates []wire.Estimate) map[int]string {
	found := map[int]string{}
	for _, e := range estimates {
		if why := doubt(e); why != "" {
			found[e.Sensor] = why
		}
	}
	return found
}

// spellEstimate spells an estimate at a horizon, as finely as its nearest forecast is certain.
func spellEstimate(e wire.Estimate, horizon int) answer {
	_, nextLow, nextHigh := e.At(1)
	spell := func(v float32) string { return spellValue(v, nextHigh-nextLow, intervalDigits) }
	value, low, high := e.At(horizon)
	interval := fmt.Sprintf("90%% sure to be %s to %s", spell(low), spell(high))
	return answer{Text: spell(value), Interval: interval, Count: e.Heard.Len(), Doubt: doubt(e)}
}

// sensorsByNode returns, by slot, what a node's tile shows: its first sensor that is in doubt, or else its first.
func sensorsByNode(task *forecast.Task, estimates []wire.Estimate) map[int]answer {
	shown := map[int]answer{}
	for _, e := range estimates {
		slot := task.Slot(e.Sensor)
		if first, found := shown[slot]; !found || (first.Doubt == "" && doubt(e) != "") {
			shown[slot] = spellEstimate(e, 0)
		}
	}
	return shown
}

// sensorChart is one sensor's recent past, and the latest forecast of it.
type sensorChart struct {
	// First and Last are the ends of the past. Past ends with the present, and Ahead begins with it.
	First moment        `json:"first"`
	Last  moment        `json:"last"`
	Past  []sensorPoint `json:"past"`
	Ahead []sensorPoint `json:"ahead"`
	// Now and Furthest spell the two ends of Ahead, which are Seconds apart.
	Now      answer  `json:"now"`
	Furthest answer  `json:"furthest"`
	Seconds  float64 `json:"seconds"`
}

// sensorPoint is a sensor's value At so many windows from the latest. Value is a stand-in if there is a Doubt.
type sensorPoint struct {
	At      int64    `json:"at"`
	Reading *float32 `json:"reading"`
	Doubt   string   `json:"doubt,omitempty"`
	Value   float32  `json:"value"`
	Low     float32  `json:"low"`
	High    float32  `json:"high"`
}

func pointOf(e wire.Estimate, horizon int, at int64) sensorPoint {
	p := sensorPoint{At: at, Reading: e.Reading, Doubt: doubt(e)}
	p.Value, p.Low, p.High = e.At(horizon)
	return p
}

// chartSensor returns nil if none of the samples has an estimate of the sensor.
func chartSensor(m *manifest.Manifest, samples []estimated, number int) *sensorChart {
	var chart *sensorChart
	var latest estimated
	for _, s := range slices.Backward(samples) {
		at := slices.IndexFunc(s.all, func(e wire.Estimate) bool { return e.Sensor == number })
		if at < 0 {
			continue
		}
		if chart == nil {
			chart, latest = chartForecast(m.Scene.Forecast, s.all[at]), s
			chart.Last = s.moment
		}
		if ago := latest.window - s.window; ago >= 0 && ago < 2*maxEstimated { // A longer gap would fill the chart.
			chart.First, chart.Past = s.moment, append(chart.Past, pointOf(s.all[at], 0, -ago))
		}
	}
	if chart != nil {
		slices.Reverse(chart.Past)
	}
	return chart
}

func chartForecast(f *dataset.Forecast, e wire.Estimate) *sensorChart {
	chart := &sensorChart{
		Ahead: []sensorPoint{pointOf(e, 0, 0)}, Now: spellEstimate(e, 0), Furthest: spellEstimate(e, len(f.Ahead)),
		Seconds: f.Horizon(slices.Max(f.Ahead)).Seconds(),
	}
	for i, windows := range f.Ahead {
		chart.Ahead = append(chart.Ahead, pointOf(e, 1+i, int64(windows)))
	}
	return chart
}
