package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"patchwork/learner/forecast"
)

// A Forecast takes the place of a target in a scene that has no labels: the mesh predicts its own columns.
type Forecast struct {
	// Columns has the names and globs of those that are predicted. The other numeric columns only inform them.
	Columns []string `toml:"columns"`
	// WindowUS is the microseconds in a sample, and Ahead has each horizon in samples, ascending.
	WindowUS int64 `toml:"window_us"`
	Ahead    []int `toml:"ahead"`
}

// Each horizon adds to every answer, and a mesh trains itself only once it has twice the longest in readings.
const maxHorizons, maxAhead = 32, 8192

// Check says what is wrong with a forecast, if anything is.
func (f *Forecast) Check() error {
	ascends := slices.IsSorted(f.Ahead) && len(slices.Compact(slices.Clone(f.Ahead))) == len(f.Ahead)
	switch {
	case len(f.Columns) == 0 || f.WindowUS <= 0 || len(f.Ahead) == 0 || !ascends || f.Ahead[0] < 1:
		return errors.New("the forecast needs columns, a window and ascending horizons: restore what init wrote")
	case len(f.Ahead) > maxHorizons:
		return fmt.Errorf("`horizon` has %d lengths: keep to %d", len(f.Ahead), maxHorizons)
	case slices.Max(f.Ahead) > maxAhead:
		return fmt.Errorf("`horizon` reaches %d windows of %s ahead, and the limit is %d: give a longer `window`",
			slices.Max(f.Ahead), f.Horizon(1), maxAhead)
	}
	return nil
}

// Horizon returns the length of so many windows.
func (f *Forecast) Horizon(windows int) time.Duration {
	return time.Duration(windows) * time.Duration(f.WindowUS) * time.Microsecond
}

// String says what is predicted, for a person.
func (f *Forecast) String() string {
	var horizons []string
	for _, windows := range f.Ahead {
		horizons = append(horizons, f.Horizon(windows).String())
	}
	return fmt.Sprintf("the columns %s, now and %s ahead", abridge(f.Columns), strings.Join(horizons, ", "))
}

// checkForecast catches options that contradict [Options.Predict], or that need it.
func (o Options) checkForecast() error {
	switch {
	case len(o.Predict) == 0 && len(o.Horizons) > 0:
		return errors.New("`horizon` says how far ahead to predict: name the columns with `predict`")
	case len(o.Predict) > 0 && o.Label+o.Task != "":
		return errors.New("`predict` takes the place of a label: leave out `label` and `task`, or else `predict`")
	case len(o.Predict) > 0 && o.Lookback != nil:
		return fmt.Errorf("with `predict` a sensor sees its last %d windows: leave out `lookback`", forecast.Past)
	}
	return nil
}

// planForecast has the scene predict its own columns, in windows of the given length.
func (s *Set) planForecast(o Options, columns []Column, window time.Duration) error {
	const tolerance = 25 // A horizon may be off a whole number of windows by one part in so many.
	var numeric []string
	for _, column := range columns {
		if len(column.Categories) == 0 {
			numeric = append(numeric, column.Name)
		}
	}
	if err := checkPatterns("predict", o.Predict, numeric); err != nil {
		return fmt.Errorf("%w (only numbers can be predicted)", err)
	}
	f := &Forecast{Columns: splitNames(numeric, o.Predict...), WindowUS: window.Microseconds()}
	for _, horizon := range o.Horizons {
		whole := horizon.Round(window)
		if horizon < 0 || (whole-horizon).Abs() > horizon/tolerance {
			return fmt.Errorf("`horizon %s` is not a whole number of windows: give a multiple of %s", horizon, window)
		}
		if whole > 0 {
			f.Ahead = append(f.Ahead, int(min(whole/window, math.MaxInt32)))
		}
	}
	if f.Ahead == nil {
		f.Ahead = []int{1}
	}
	slices.Sort(f.Ahead)
	f.Ahead = slices.Compact(f.Ahead)
	s.Scene.Forecast, s.Scene.Target = f, Target{Name: "readings"}
	s.Scene.Lookback, s.Scene.FixedLookback, s.Scene.EachWindow = forecast.Past-1, true, true
	return f.Check()
}

// forecastTable is planForecast for a set that was read from tables.
func (s *Set) forecastTable(o Options, first *sheet) error {
	window := cmp.Or(s.Scene.Window(), time.Duration(s.Scene.StepUS)*time.Microsecond)
	switch {
	case s.Scene.Times == "":
		return fmt.Errorf("`predict` needs the time of each row of %s: name that column with `time`", first.Name)
	case s.Test.Len() > 0 && s.Test.times == nil:
		return errors.New("`predict` needs to know when each test row was read: give `test` the same time column")
	case !inOrder(s.Train.timetable()) || !inOrder(s.Test.timetable()):
		return errors.New("`predict` needs rows in order of time, oldest first: sort the training and the test rows")
	case o.Window != 0 && o.Window != window:
		return fmt.Errorf("the rows of %s are %s apart, and a forecast must learn from windows like those that it "+
			"answers: leave out `window`, or make it at least twice that", first.Name, window)
	}
	return s.planForecast(o, s.Train.columns, window)
}

// inOrder reports whether times mostly ascend. A clock that is set back now and then does no harm.
func inOrder(times []int64) bool {
	const oneIn = 10
	back := 0
	for row := 1; row < len(times); row++ {
		if times[row] < times[row-1] {
			back++
		}
	}
	return back*oneIn <= len(times)
}

// holdOutLatest makes the latest rows the test rows, since a forecast must not have learned from what followed.
func (s *Set) holdOutLatest() {
	rows := upTo(s.whole.Len())
	cut := len(rows) - int(testShare*float64(len(rows)))
	s.Train, s.Test = s.whole.Pick(rows[:cut]), s.whole.Pick(rows[cut:])
}

// Sensors returns the number of the view's numeric columns.
func (v View) Sensors() int {
	return len(filter(v.Columns, func(c Column) bool { return len(c.Categories) == 0 }))
}

// ForecastTask returns the scene's forecast as the learner sees it, or nil if it has none. The nodes' names and views
// go by slot, and latent is the bytes in a node's latent. A column whose name several nodes have is called NODE:COLUMN.
func (s Scene) ForecastTask(names []string, views []View, latent int) *forecast.Task {
	if s.Forecast == nil {
		return nil
	}
	task := &forecast.Task{
		Columns: make([][]forecast.Column, len(views)), PerNode: latent / forecast.LatentBytes,
		Ahead: slices.Concat([]int{0}, s.Forecast.Ahead), Moment: s.moments(),
	}
	owners := map[string]int{}
	for _, view := range views {
		for _, column := range view.Columns {
			owners[column.Name]++
		}
	}
	for slot, view := range views {
		offset := 0
		for _, column := range view.Columns {
			sensor := forecast.Column{Name: column.Name, Offset: offset}
			sensor.Predicted = !column.Removed && matchesAny(s.Forecast.Columns, column.Name)
			if owners[column.Name] > 1 {
				sensor.Name = names[slot] + ":" + column.Name
			}
			if len(column.Categories) == 0 {
				task.Columns[slot] = append(task.Columns[slot], sensor)
			}
			offset += column.width()
		}
	}
	return task
}

// moments returns a function that says when any sample was, be it a table's row or a live window.
func (s Scene) moments() func(sample int64) forecast.Moment {
	zone, window := s.Location(), s.Forecast.WindowUS
	local := func(milliseconds int64) int64 {
		_, offset := time.UnixMilli(milliseconds).In(zone).Zone()
		return milliseconds + 1000*int64(offset)
	}
	rows := sync.OnceValue(func() []forecast.Moment {
		times := s.Timetable()
		moments, last := make([]forecast.Moment, len(times)), forecast.Moment{}
		var lastTime int64
		for row, t := range times {
			if t == NoTime {
				moments[row].Window = math.MinInt64/2 + int64(row)*2*maxAhead // No other row is near it.
				continue
			}
			// Windows are counted from row to row, so that a logger whose step is not exact skips none.
			last.Window += floorTo(t-lastTime+window/2, window) / window
			if s.Dated {
				last.Local = local(t / 1000)
			}
			moments[row], lastTime = last, t
		}
		return moments
	})
	return func(sample int64) forecast.Moment {
		if sample >= 0 && sample < int64(len(rows())) {
			return rows()[sample]
		}
		moment := forecast.Moment{Window: sample / max(window/1000, 1)}
		if time.UnixMilli(sample).Year() <= lastYear {
			moment.Local = local(sample)
		}
		return moment
	}
}

// lastYear tells dates from the samples of a mesh that does not know the date, which lie far beyond it.
const lastYear = 9999
