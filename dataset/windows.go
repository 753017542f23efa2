package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"patchwork/dataset/hold"
	"patchwork/dataset/internal/timeline"
	"patchwork/dataset/summary"
	"patchwork/dataset/table"
	"patchwork/internal/plural"
	"patchwork/internal/readings"
)

const (
	// DefaultLookback is how many earlier windows an encoder may see unless told. More would
	// show slower trends, and leave more rows after each gap without them.
	DefaultLookback = 32
	// MaxLookback caps the earlier windows, which a live node keeps in memory.
	MaxLookback = 4096
	// MinWindow is the shortest live window.
	MinWindow = 100 * time.Millisecond
	// DefaultWindow is the live window of a mesh that has no table, or one with a step under MinWindow.
	DefaultWindow = time.Second
)

// subsecondUnit matches the unit in the [table.Key] of a column of elapsed times.
var subsecondUnit = regexp.MustCompile(`(?:^|[^a-z])(ms|us|ns)(?:$|[^a-z])`)

// micros returns each row's time in microseconds, and the usual step. A count is in seconds,
// unless its name gives another unit.
func (c *clock) micros() (times []int64, step int64) {
	const limit = 1 << 61 // so that the difference of two times fits
	unit := 1e3
	if c.Kind == timeline.Counted {
		unit = 1e6
		if named := subsecondUnit.FindStringSubmatch(table.Key(c.name)); named != nil {
			unit = map[string]float64{"ms": 1e3, "us": 1, "ns": 1e-3}[named[1]]
		}
	}
	times = make([]int64, len(c.Times))
	var days, last float64
	for row, t := range c.Times {
		times[row] = NoTime
		if !(math.Abs(t*unit) < limit) {
			continue
		}
		if c.Kind == timeline.TimesOfDay && t < last-timeline.Day/2 {
			days += timeline.Day
		}
		times[row], last = int64(math.Round((t+days)*unit)), t
	}
	return times, int64(min(math.Round(c.Step*unit), limit))
}

// pace returns the usual microseconds between rows, allowing for rows that share a time.
func (c *clock) pace() float64 {
	_, step := c.micros()
	return float64(step) * float64(len(c.Distinct())) / float64(len(c.Times))
}

// windowOf returns the length of window whose rows make one sample, or 0 if each row is a sample.
func windowOf(options Options, sources []source) (time.Duration, error) {
	first := sources[0].sheets[0]
	if first.clock == nil {
		if options.Window > 0 && !options.Live {
			return 0, fmt.Errorf("%s has no time column to cut into windows: "+
				"name it with `time`, or leave out `window`", first.Name)
		}
		return 0, nil
	}
	window := options.Window
	_, step := first.clock.micros()
	if window == 0 && options.Live && step > 0 && step < MinWindow.Microseconds() {
		window = DefaultWindow
	}
	isFast := func(src source) bool {
		pace := src.sheets[0].clock.pace()
		return pace > 0 && 2*pace <= float64(window.Microseconds())
	}
	if window == 0 || !slices.ContainsFunc(sources, isFast) {
		return 0, nil
	}
	for _, sheet := range sources[0].sheets {
		if sheet.clock == nil {
			return 0, fmt.Errorf("%s has no time column, so it cannot be cut into windows as %s is: add %s",
				sheet.Name, first.Name, first.clock.name)
		}
	}
	return window, nil
}

// windowRows says which of a sheet's rows each sample has.
type windowRows struct {
	// rows has each sample's rows in order of time, and at has the share of its window that precedes each row.
	rows [][]int
	at   []float64
}

// groupRows sorts rows into the windows that start at the given times.
func groupRows(times, starts []int64, window int64) *windowRows {
	w := &windowRows{rows: make([][]int, len(starts)), at: make([]float64, len(times))}
	order := slices.DeleteFunc(upTo(len(times)), func(row int) bool { return times[row] == NoTime })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	for _, row := range order {
		start := floorTo(times[row], window)
		if sample, found := slices.BinarySearch(starts, start); found {
			w.rows[sample] = append(w.rows[sample], row)
			w.at[row] = float64(times[row]-start) / float64(window)
		}
	}
	return w
}

// A waveform is all the values of one column, by window.
type waveform struct {
	*windowRows
	cells []float32
}

// reduce returns a cell for each sample: the mean of a number, or the commonest of so many categories.
func (w waveform) reduce(categories int) []float32 {
	reduced, counts := make([]float32, len(w.rows)), make([]int, categories)
	for sample, rows := range w.rows {
		var sum, known float64
		clear(counts)
		for _, row := range rows {
			if cell := w.cells[row]; !isGap(cell) {
				sum += float64(cell)
				known++
				if categories > 0 {
					counts[int(cell)]++
				}
			}
		}
		reduced[sample] = float32(sum / known)
		if categories > 0 && known > 0 {
			reduced[sample] = float32(slices.Index(counts, slices.Max(counts)))
		}
	}
	return reduced
}

// usualCount returns the median number of values in the windows that have any.
func (w waveform) usualCount() int {
	var counts []int
	for _, rows := range w.rows {
		if count := len(filter(rows, func(row int) bool { return !isGap(w.cells[row]) })); count > 0 {
			counts = append(counts, count)
		}
	}
	if counts == nil {
		return 0
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// varies reports whether the column has two different values.
func (w waveform) varies() bool {
	first := slices.IndexFunc(w.cells, func(cell float32) bool { return !isGap(cell) })
	return slices.ContainsFunc(w.cells, func(cell float32) bool { return !isGap(cell) && cell != w.cells[first] })
}

// timeSamples gives each sample its time. If a window holds several rows, it makes a sample of each
// window in which the label's table has a row, and tells each source which rows are whose.
func (s *Set) timeSamples(options Options, sources []source) error {
	length, err := windowOf(options, sources)
	first := sources[0].sheets[0]
	if err != nil || first.clock == nil {
		return err
	}
	s.Scene.Dated = first.clock.Dated()
	_, s.Scene.StepUS = first.clock.micros()
	for part, sheet := range sources[0].sheets {
		if sheet.clock != nil {
			s.part(part).times, _ = sheet.clock.micros()
		}
	}
	if length == 0 {
		return nil
	}
	window := length.Microseconds()
	s.Scene.StepUS, s.Scene.Values = window, 1
	if first.clock.Kind == timeline.Counted && !subsecondUnit.MatchString(table.Key(first.clock.name)) {
		s.note("%s is taken to count seconds: for another unit, end its name in _ms, _us or _ns", first.clock.name)
	}
	for part := range sources[0].sheets {
		p := s.part(part)
		var starts []int64
		for _, t := range filter(p.times, func(t int64) bool { return t != NoTime }) {
			starts = append(starts, floorTo(t, window))
		}
		if lost := len(p.times) - len(starts); lost > 0 {
			s.note("%s has %s with no time, and so in no window",
				sources[0].sheets[part].Name, plural.Of(lost, "row"))
		}
		slices.Sort(starts)
		p.times = slices.Clone(slices.Compact(starts))
		for i := range sources {
			times, _ := sources[i].sheets[part].clock.micros()
			sources[i].windows = append(sources[i].windows, groupRows(times, p.times, window))
		}
		p.Targets = waveform{sources[0].windows[part], p.Targets}.reduce(len(s.Scene.Target.Classes))
	}
	return nil
}

// countValues notes how many values a window has, which decides how many details a reading has.
func (s *Set) countValues() {
	for _, w := range s.Train.waveforms {
		s.Scene.Values = max(s.Scene.Values, w.usualCount())
	}
	s.Train.values, s.Test.values = s.Scene.Values, s.Scene.Values
}

// summarise returns a view's readings of windows. levels has the readings of their single cells,
// which stand for a column that has no value of its own in a window.
func (p Part) summarise(v View, levels readings.Readings) readings.Readings {
	r := levels.Reshape(summary.Details(levels.Width, p.values), 0)
	own := make([]int, len(v.Columns))
	for i, column := range v.Columns {
		own[i] = slices.IndexFunc(p.columns, func(c Column) bool { return c.Name == column.Name })
	}
	var summariser summary.Summariser
	series := make([]summary.Series, levels.Width)
	for row := range p.Len() {
		at := 0
		for i, column := range v.Columns {
			if own[i] >= 0 {
				p.waveforms[own[i]].gather(series[at:at+column.width()], column, p.place(row))
			}
			at += column.width()
		}
		for i := range series {
			if level := r.Present(row)[i]; series[i].Len() == 0 && !isGap(level) {
				series[i].Add(0, level)
			}
		}
		copy(r.Present(row), summariser.Summarise(series).Values)
		for i := range series {
			series[i].Reset()
		}
	}
	return r
}

// gather adds a sample's values to the column's series, of which it has one for each category.
func (w waveform) gather(series []summary.Series, column Column, sample int) {
	values := make([]float32, len(series))
	for _, row := range w.rows[sample] {
		if isGap(w.cells[row]) {
			continue
		}
		clear(values)
		column.put(values, w.cells[row])
		for i, value := range values {
			series[i].Add(w.at[row], value)
		}
	}
}

// holdValues carries values forward in the columns that are empty in most samples, just as a live
// node does for a sensor that is slow or reports only changes.
func (s *Set) holdValues() {
	var held []string
	for i, column := range s.Train.columns {
		if s.Scene.StepUS == 0 || 2*countGaps(s.Train.cells[i]) <= s.Train.Len() {
			continue
		}
		var reports hold.Column
		filled := s.Train.holdColumn(i, &reports, s.Scene.StepUS)
		if len(s.Test.times) > 0 {
			if s.Test.times[0] < reports.Seen {
				reports = hold.Column{}
			}
			filled += s.Test.holdColumn(i, &reports, s.Scene.StepUS)
		}
		if filled > 0 {
			held = append(held, column.Name)
		}
	}
	if held != nil {
		s.note("a value stands for the empty cells after it in %s", abridge(held))
	}
}

// holdColumn fills the gaps in a column for which an earlier value stands, and counts them.
func (p *Part) holdColumn(column int, reports *hold.Column, window int64) (filled int) {
	cells, rest := p.cells[column], int64(hold.UnknownRest)
	order := filter(upTo(p.Len()), func(row int) bool { return p.times[row] != NoTime })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.times[a], p.times[b]) })
	for _, row := range order {
		switch {
		case !isGap(cells[row]):
			reports.Report(p.times[row], p.lastCell(column, row), cells[row] == reports.Value, window)
		case reports.Stands(p.times[row], reports.Limit(window, rest)):
			cells[row] = reports.Value
			filled++
		}
	}
	return filled
}

// lastCell returns the last value that a column has in a sample, which must have one.
func (p *Part) lastCell(column, sample int) float32 {
	if p.waveforms != nil {
		w := p.waveforms[column]
		for _, row := range slices.Backward(w.rows[sample]) {
			if !isGap(w.cells[row]) {
				return w.cells[row]
			}
		}
	}
	return p.cells[column][sample]
}

// chooseLookback sets how many earlier windows a reading carries. By default that is none
// unless most samples follow another, in training, in testing and live, and fewer for a very large table.
func (s *Set) chooseLookback(options Options) error {
	step := s.Scene.StepUS
	consecutive := func(p Part) bool {
		times, count := p.timetable(), 0
		for row := 1; row < len(times); row++ {
			if readings.Consecutive(times[row-1], times[row], step) {
				count++
			}
		}
		return 2*count >= len(times)
	}
	asLive := !options.Live || options.Window == 0 || readings.Consecutive(0, step, options.Window.Microseconds())
	possible := s.Scene.Times != "" && consecutive(s.Train) && asLive
	switch {
	case options.Lookback != nil && *options.Lookback > 0 && !possible:
		return errors.New("`lookback` needs rows that are one window apart, oldest first: " +
			"name their `time`, sort them, and give no `window` that is shorter than their step")
	case options.Lookback != nil:
		s.Scene.Lookback, s.Scene.FixedLookback = *options.Lookback, true
	case possible && consecutive(s.Test):
		s.Scene.Lookback = DefaultLookback
		for s.Scene.Lookback > 0 && s.bytesOfPast() > maxBytes/2 {
			s.Scene.Lookback /= 2
		}
	}
	if s.bytesOfPast() > maxBytes {
		return tooLarge(fmt.Sprintf("%s with `lookback %d`", options.Path, s.Scene.Lookback))
	}
	return nil
}

// bytesOfPast returns the memory that the past of all the set's readings takes.
func (s *Set) bytesOfPast() int64 {
	r := s.Scene.Blank(s.Whole())
	r.Lookback = s.Scene.Lookback
	return 4 * int64(r.Spans()*r.Traced()) * int64(s.Train.Len()+s.Test.Len())
}

// checkTiming checks the options about windows, for a set whose nodes see pictures or columns.
func checkTiming(o Options, pictures bool) error {
	switch {
	case o.Window < 0 || o.Window%time.Microsecond != 0:
		return fmt.Errorf("`window` is %s: use a positive length, in whole microseconds", o.Window)
	case o.Lookback != nil && (*o.Lookback < 0 || *o.Lookback > MaxLookback):
		return fmt.Errorf("`lookback` is %d: use 0 to %d", *o.Lookback, MaxLookback)
	case pictures && o.Lookback != nil && *o.Lookback > 0:
		return errors.New("`lookback` is for columns, and these nodes see pictures: leave it out")
	case pictures && o.Window > 0 && !o.Live:
		return errors.New("pictures in files have no times to cut into windows: leave out `window`, or give an `input`")
	}
	return nil
}

// describeWindows says what a sample is, and how much of its past it has.
func (s Scene) describeWindows() string {
	step := time.Duration(s.StepUS) * time.Microsecond
	text := fmt.Sprintf("each row is a sample, usually %s after the last", step)
	if s.Values > 0 {
		text = fmt.Sprintf("each %s is a sample, with up to %d values of a column", step, s.Values)
	}
	switch {
	case s.Lookback > 0 && s.FixedLookback:
		text += fmt.Sprintf("; a node also sees its last %d", s.Lookback)
	case s.Lookback > 0:
		text += fmt.Sprintf("; a node also sees up to its last %d, if validation shows that it helps", s.Lookback)
	}
	return text
}
