package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"patchwork/dataset"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/lab/sweep"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// A forecaster is scored on batches of consecutive test rows, each under one draw of faults. By default there are
// forecastDraws of them. More would steady the score, and each costs a spread over the whole mesh.
const forecastDraws = 100

// The figures that a mesh with no labels has for each horizon, as in mae@3600 for 3600 seconds ahead. They are of the
// sink's answers. At 0 they are of the stand-ins for sensors that the sink did not hear.
var horizonFigures = []string{"mae", "rmse", "last_mae", "inside", "answered"}

// forecaster is what the nodes of a mesh with no labels hold once they have trained.
type forecaster struct {
	scene *dataset.Forecast
	task  *forecast.Task
	model *relay.Model
	// first is the first test sample, and rows the number of them. parcels has each node's latents for all.
	first   int64
	rows    int
	parcels []wire.Parcel
	// truths has each sensor's test readings, or nil if it is not predicted, and means their mean.
	truths [][]float32
	means  []float32
	// byWindow finds a test row.
	byWindow map[int64]int
}

func trainForecaster(ctx context.Context, set *dataset.Set, layout *kit.Layout, t training) (*Model, error) {
	if set.Test.Len() == 0 {
		return nil, errors.New("the lab needs rows to test on: give more data, or `test`")
	}
	task := set.Scene.ForecastTask(layout.Names, layout.Views, layout.Method.Latent)
	own := newExamples(set.Train.Targets, nil)
	for _, view := range layout.Views {
		own.readings = set.Train.Readings(view)
		t.data = append(t.data, own)
	}
	method := kit.FeatureProtocol(layout.Method, set.Scene, task, len(layout.Views), t.setup.Seed).(relay.Method)
	net, err := trainNet(ctx, layout, method, t)
	if err != nil {
		return nil, err
	}
	f := &forecaster{
		scene: set.Scene.Forecast, task: task, first: int64(set.Train.Len()), rows: set.Test.Len(),
		truths: make([][]float32, task.Sensors()), means: make([]float32, task.Sensors()), byWindow: map[int64]int{},
	}
	f.model, _ = relay.Installed(net.Nodes[0])
	for row := range f.rows {
		f.byWindow[task.Moment(f.first+int64(row)).Window] = row
	}
	for slot, view := range layout.Views {
		_, test := set.Examples(view)
		f.parcels = append(f.parcels, f.model.Pack(task, slot, test))
		for i, column := range task.Columns[slot] {
			sensor := slot*task.PerNode + i
			for row := 0; row < f.rows && column.Predicted; row++ {
				f.truths[sensor] = append(f.truths[sensor], test.Present(row)[column.Offset])
			}
			f.means[sensor] = learner.Task{}.Baseline(f.truths[sensor])
		}
	}
	return &Model{layout: layout, seed: t.setup.Seed, forecaster: f}, nil
}

// forecastLedger adds up a forecaster's errors.
type forecastLedger struct {
	*forecaster
	// sink and last have a tally for each horizon, of the sink's answers and of the last value. due counts the truths.
	sink, last []forecast.Tally
	due        []int
	// fused and nodes are over all horizons, of the sink's answers and of those of the nodes that it heard.
	fused, nodes forecast.Tally
}

// scoreForecasts is [Model.Score] for a mesh with no labels.
func (m *Model) scoreForecasts(ctx context.Context, trial Trial) (Score, error) {
	f, horizons := m.forecaster, len(m.forecaster.task.Ahead)
	l := forecastLedger{
		forecaster: f, sink: make([]forecast.Tally, horizons), last: make([]forecast.Tally, horizons),
		due: make([]int, horizons),
	}
	fault, draws := trial.Fault, cmp.Or(trial.Draws, forecastDraws)
	fault.Seed = ^m.seed
	if fault.Rate == 0 && len(fault.Trace) == 0 {
		draws = 1
	}
	size := min(divideUp(f.rows, draws), wire.MaxSpan)
	lap := divideUp(f.rows, size)
	count, model := divideUp(draws, lap)*lap, f.model.Share()
	field, costs := newField(m.layout.Graph, m.layout.Method.Hops), ledger{Model: m}
	for number := 0; number < count && ctx.Err() == nil; number++ {
		from := number % lap * size
		span := wire.Span{First: f.first + int64(from), Count: min(size, f.rows-from)}
		parcels := make([]wire.Parcel, len(f.parcels))
		for slot, whole := range f.parcels {
			parcels[slot] = whole.Slice(from, from+span.Count, f.rows)
		}
		draw, measured := fault.Draw(int64(number), m.layout.Positions), number%costEvery == 0
		spent := field.spread(parcels, draw, measured || fault.Kind == "flicker")
		if measured {
			costs.spend(span.Count, spent)
		}
		var united topology.Set
		for slot, spread := range field.spreads {
			if draw.Link(0, slot, topology.Sink) {
				united.Merge(spread.Have())
				l.enterOwn(from, model.Estimate(f.task, slot, span, spread.Parcels()))
			}
		}
		parcels = slices.DeleteFunc(parcels, func(p wire.Parcel) bool { return !united.Has(p.Slot) })
		l.enterFused(from, span.Count, united, model.Estimate(f.task, forecast.Everyone, span, parcels))
	}
	score := costs.costs()
	score[Draws], score[Parameters] = float64(count), float64(model.Forecaster.Parameters())
	l.score(score)
	return score, ctx.Err()
}

// truth returns what a sensor read at some horizon after a test row, if that is known.
func (f *forecaster) truth(sensor, row, horizon int) (truth float32, known bool) {
	if horizon > 0 {
		later, found := f.byWindow[f.task.Moment(f.first+int64(row)).Window+int64(f.task.Ahead[horizon])]
		if !found {
			return 0, false
		}
		row = later
	}
	if f.truths[sensor] == nil {
		return 0, false
	}
	return f.truths[sensor][row], !math.IsNaN(float64(f.truths[sensor][row]))
}

// scored calls each for the parts of some answers that have a truth. A reading that merely answers for itself is left
// out, and so is a forecast from a window in which the sensor had a gap, since the last value has none to compare.
func (f *forecaster) scored(
	from int, answers wire.Answers, each func(sensor, horizon int, guess forecast.Interval, truth, last float32),
) {
	for _, e := range answers.Estimates {
		last, read := f.truth(e.Sensor, from+e.Row, 0)
		for horizon := range f.task.Ahead {
			truth, known := f.truth(e.Sensor, from+e.Row, horizon)
			if read && known && (horizon > 0 || e.Reading == nil) {
				value, low, high := e.At(horizon)
				each(e.Sensor, horizon, forecast.Interval{Value: value, Low: low, High: high}, truth, last)
			}
		}
	}
}

func (l *forecastLedger) enterOwn(from int, answers wire.Answers) {
	l.scored(from, answers, func(sensor, _ int, guess forecast.Interval, truth, _ float32) {
		l.nodes.Add(sensor, guess, truth, l.means[sensor])
	})
}

func (l *forecastLedger) enterFused(from, count int, heard topology.Set, answers wire.Answers) {
	l.scored(from, answers, func(sensor, horizon int, guess forecast.Interval, truth, last float32) {
		l.fused.Add(sensor, guess, truth, l.means[sensor])
		l.sink[horizon].Add(sensor, guess, truth, last)
		l.last[horizon].Add(sensor, forecast.Interval{Value: last}, truth, last)
	})
	for sensor := range l.truths {
		for row := from; row < from+count; row++ {
			_, read := l.truth(sensor, row, 0)
			for horizon := range l.due {
				_, known := l.truth(sensor, row, horizon)
				if read && known && (horizon > 0 || !heard.Has(l.task.Slot(sensor))) {
					l.due[horizon]++
				}
			}
		}
	}
}

// score adds the ledger's metrics to a score.
func (l *forecastLedger) score(score Score) {
	score[Avg], score[Sink] = l.nodes.R2(), l.fused.R2()
	for horizon, tally := range l.sink {
		if tally.Count == 0 {
			continue
		}
		seconds := l.scene.Horizon(l.task.Ahead[horizon]).Seconds()
		answered := float64(tally.Count) / float64(l.due[horizon])
		for i, value := range []float64{tally.MAE(), tally.RMSE(), l.last[horizon].MAE(), tally.Inside(), answered} {
			score[horizonMetric(horizonFigures[i], seconds)] = value
		}
	}
	delete(score, horizonMetric("last_mae", 0))
}

func horizonMetric(figure string, seconds float64) Metric {
	return Metric(figure + "@" + strconv.FormatFloat(seconds, 'f', -1, 64))
}

// horizons returns the seconds ahead for which a result has figures, ascending.
func (r Result) horizons() (horizons []float64) {
	for metric := range r.Stats {
		if text, found := strings.CutPrefix(string(metric), horizonFigures[0]+"@"); found {
			seconds, _ := strconv.ParseFloat(text, 64) // horizonMetric wrote it.
			horizons = append(horizons, seconds)
		}
	}
	slices.Sort(horizons)
	return horizons
}

// byHorizon lists the metrics that a result may have for its horizons.
func (r Result) byHorizon() (metrics []Metric) {
	for _, seconds := range r.horizons() {
		for _, figure := range horizonFigures {
			metrics = append(metrics, horizonMetric(figure, seconds))
		}
	}
	return metrics
}

// TabulateHorizons gives a row for each result and horizon. It has no rows for a mesh with labels.
func TabulateHorizons(results []Result) sweep.Table {
	table := sweep.Table{Header: slices.Concat([]string{"fault", "rate", "ahead"}, horizonFigures)}
	for _, result := range results {
		for _, seconds := range result.horizons() {
			cells := []string{result.Trial.Fault.Kind, fmt.Sprint(result.Trial.Fault.Rate), "stand-in"}
			if seconds > 0 {
				cells[2] = time.Duration(seconds * float64(time.Second)).String()
			}
			for _, figure := range horizonFigures {
				cells = append(cells, result.Stats[horizonMetric(figure, seconds)].String())
			}
			table.Add(cells...)
		}
	}
	return table
}
