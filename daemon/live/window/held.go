package window

import (
	"slices"

	"patchwork/dataset/hold"
)

// limit returns for how many microseconds a column's last value stands. A picture stands only under a Hold.
func (w *Windows) limit(column int) int64 {
	if w.Hold > 0 || w.frame.Width > 0 {
		return w.Hold * micros
	}
	rest := int64(hold.UnknownRest)
	if column < len(w.Rests) {
		rest = w.Rests[column]
	}
	return w.columns[column].reports.Limit(w.Length*micros, rest)
}

// holds reports whether a column's last value stands for a later window.
func (w *Windows) holds(column int, start int64) bool {
	return !w.Removed.Has(column) && w.columns[column].reports.Stands(start*micros, w.limit(column))
}

// held reports whether the last value of any column stands for a window.
func (w *Windows) held(start int64) bool {
	for column := range w.columns {
		if w.holds(column, start) {
			return true
		}
	}
	return false
}

// carry gives a column's last value to the windows between two others, as far as it stands for
// them, and returns their starts. It is for a sensor that sends its history, whose windows Close never saw.
func (w *Windows) carry(now int64, column int, after, before int64) (starts []int64) {
	first := max(after+w.Length, before-maxOpen*w.Length)
	for start := first; start < before && w.holds(column, start); start += w.Length {
		if !w.passed[start] {
			p := w.partial(start)
			p.carried[column], p.due = w.columns[column].reports.Value, max(p.due, now+linger)
			starts = append(starts, start)
		}
	}
	return starts
}

// Standing returns for how long the longest-standing value stands after it was seen.
func (w *Windows) Standing() (longest int64) {
	for column := range w.columns {
		longest = max(longest, w.limit(column)/micros)
	}
	return longest
}

// Reports returns what is known of each column's reports, for a later start to [Windows.Restore].
// It is nil for pictures.
func (w *Windows) Reports() (reports []hold.Column) {
	if w.frame.Width > 0 {
		return nil
	}
	for _, c := range w.columns {
		c.reports.Silences = slices.Clone(c.reports.Silences)
		reports = append(reports, c.reports)
	}
	return reports
}

// Restore takes up the reports of an earlier start, for a node with so many columns. A report from
// after the present is from before the time was set back, and is left out.
func (w *Windows) Restore(now int64, columns int, reports []hold.Column) {
	if len(reports) == 0 {
		return
	}
	w.prepare(columns)
	for i, c := range reports[:min(columns, len(reports))] {
		if !w.columns[i].reports.Known && c.Seen <= now*micros {
			w.columns[i].reports = c
		}
	}
}
