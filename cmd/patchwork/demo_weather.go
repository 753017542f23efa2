package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/plural"
	"patchwork/sink/collection"
	"patchwork/topology"
)

const (
	weatherStations = 9
	// minStations leaves a liar enough peers to outvote it.
	minStations = 4
	// The generated table has a row an hour. Its last fifth, 480 hours, becomes the test rows.
	weatherHours, weatherTestFrom = 2400, 1920
	// Each of the story's three scenes lasts sceneHours. Early in the third, one thermometer
	// starts to read lieDegrees too high, and it never recovers.
	sceneHours = 48
	lieFrom    = weatherTestFrom + 2*sceneHours + 6
	lieDegrees = 8
	// forecastHours is the longest horizon.
	forecastHours = 6
)

// weather has the true temperature, by hour and then by station.
type weather [][]float64

// newWeather generates temperatures for stations on a grid. All share the day's cycle and
// the passing of fronts. A front also tilts the field, so near stations are more alike.
func newWeather(stations int, seed uint64) weather {
	rng := rand.New(rand.NewPCG(seed, 1))
	_, columns := topology.Shape(stations)
	offsets := make([]float64, stations)
	for station := range offsets {
		offsets[station] = 1.5 * rng.NormFloat64()
	}
	w := make(weather, weatherHours)
	var front, east, north float64
	for hour := range w {
		front = 0.985*front + 0.45*rng.NormFloat64()
		east = 0.9*east + 0.15*rng.NormFloat64()
		north = 0.9*north + 0.15*rng.NormFloat64()
		day := 4 * math.Cos(2*math.Pi*float64(hour-15)/24)
		for station, offset := range offsets {
			tilt := east*float64(station%columns) + north*float64(station/columns)
			w[hour] = append(w[hour], 14+offset+day+front+tilt+0.2*rng.NormFloat64())
		}
	}
	return w
}

func (w weather) stations() int { return len(w[0]) }

// liar is the station whose thermometer goes wrong.
func (w weather) liar() int { return w.stations() / 2 }

// load writes what the thermometers read to a table in dir, and loads that as a user's table would be.
func (w weather) load(dir string) (*dataset.Set, error) {
	options := dataset.Options{
		Path: filepath.Join(dir, "weather.csv"), Predict: []string{"*_temp"},
		Horizons: []time.Duration{time.Hour, forecastHours / 2 * time.Hour, forecastHours * time.Hour},
	}
	text := []byte("time")
	for station := range w.stations() {
		text = fmt.Appendf(text, ",s%02d_temp", station)
		options.Nodes = append(options.Nodes, fmt.Sprintf("s%02d=s%02[1]d_temp", station))
	}
	for hour, row := range w {
		text = fmt.Append(text, "\n", time.Date(2025, time.March, 1, hour, 0, 0, 0, time.UTC).Format(time.DateTime))
		for station, reading := range row {
			if station == w.liar() && hour >= lieFrom {
				reading += lieDegrees
			}
			text = fmt.Appendf(text, ",%.2f", reading)
		}
	}
	if err := os.WriteFile(options.Path, append(text, '\n'), 0o600); err != nil {
		return nil, err
	}
	return dataset.Load(options)
}

func (d *demo) tellWeather(ctx context.Context) error {
	m := d.sink.Folder.Manifest
	all := m.Members()
	d.narrate("1. Starting %d daemons. Each is a station with one thermometer, in generated weather.", all.Len())
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	d.narrate("2. With no labels and no server, they learn each other's readings from %d days.", m.Rows.Train/24)
	if _, err := train(ctx, d.sink, d.order, d.progress); err != nil {
		return err
	}
	if err := d.weatherScene(ctx, all); err != nil {
		return err
	}
	dead := d.victims()
	d.narrate("3. Killing %s. The living stand in for the dead.", plural.Of(dead.Len(), "station"))
	if err := d.daemons.Kill(dead); err != nil {
		return err
	}
	if err := d.weatherScene(ctx, all.Minus(dead)); err != nil {
		return err
	}
	d.narrate("4. The dead come back, and %s starts to read %d degrees too high. Nobody tells the mesh.",
		m.Nodes[d.weather.liar()].Name, lieDegrees)
	if err := startLinked(ctx, d.daemons, all); err != nil {
		return err
	}
	return d.weatherScene(ctx, all)
}

// weatherScene plays the next hours, and sets what the sink makes of them against the truth.
func (d *demo) weatherScene(ctx context.Context, alive topology.Set) error {
	samples, err := d.playAndCollect(ctx, alive, sceneHours)
	if err != nil || d.board != nil {
		return err
	}
	if len(samples) == 0 {
		d.say("\n   No survivor can answer.\n")
		return nil
	}
	m := d.sink.Folder.Manifest
	table := d.weather.tabulate(m.Names(m.Members()), samples[len(samples)-1])
	d.say("\n" + sideBySide(drawField(m, alive), table))
	d.say(d.weather.score(m.Names(m.Members()), samples))
	return nil
}

// tabulate has a line for each station, at one sample. A station has one sensor, so their numbers are the same.
func (w weather) tabulate(names []string, sample collection.Sample) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0) // Writing to a builder cannot fail.
	_, _ = fmt.Fprintf(table, "\ttruth\treading\tstand-in\tin %d hours\n", forecastHours)
	for _, e := range sample.Fused.Estimates {
		spell := func(horizon int) string {
			value, low, high := e.At(horizon)
			return fmt.Sprintf("%.1f (%.1f to %.1f)", value, low, high)
		}
		reading, standIn := "dead", spell(0)
		switch {
		case e.Suspect:
			reading = fmt.Sprintf("%.1f ?", *e.Reading)
		case e.Reading != nil:
			reading, standIn = fmt.Sprintf("%.1f", *e.Reading), ""
		}
		_, _ = fmt.Fprintf(table, "%s\t%.1f\t%s\t%s\t%s\n",
			names[e.Sensor], w[sample.Sample][e.Sensor], reading, standIn, spell(len(e.Values)/3-1))
	}
	_ = table.Flush()
	return strings.Split(strings.TrimRight(text.String(), "\n"), "\n")
}

// misses sums up how far some values were from the truth.
type misses struct {
	count, inside int
	sum           float64
}

func (m *misses) add(truth float64, e wire.Estimate, horizon int) {
	value, low, high := e.At(horizon)
	m.count++
	m.sum += math.Abs(truth - float64(value))
	if float64(low) <= truth && truth <= float64(high) {
		m.inside++
	}
}

func (m misses) String() string {
	return fmt.Sprintf("were off by %.1f degrees on average, and %d%% of their 90%% intervals held the truth",
		m.sum/float64(m.count), 100*m.inside/m.count)
}

// score tells how the forecasts and stand-ins of some samples held, and who came under suspicion.
func (w weather) score(names []string, samples []collection.Sample) string {
	var forecasts, standIns misses
	var suspects topology.Set
	var suspicions string
	for _, sample := range samples {
		for _, e := range sample.Fused.Estimates {
			forecasts.add(w[sample.Sample+forecastHours][e.Sensor], e, len(e.Values)/3-1)
			if e.Reading == nil || e.Suspect {
				standIns.add(w[sample.Sample][e.Sensor], e, 0)
			}
			if !e.Suspect || suspects.Has(e.Sensor) {
				continue
			}
			suspects.Add(e.Sensor)
			verdict := "which was wrong"
			if e.Sensor == w.liar() && sample.Sample >= lieFrom {
				verdict = plural.Of(sample.Sample-lieFrom, "hour") + " after it began to lie"
			}
			suspicions += fmt.Sprintf("   The mesh marked %s as suspect, %s.\n", names[e.Sensor], verdict)
		}
	}
	text := fmt.Sprintf("   Over %d hours, forecasts %s.\n", len(samples), forecasts)
	if standIns.count > 0 {
		text += fmt.Sprintf("   Stand-ins %s.\n", standIns)
	}
	return text + suspicions
}
