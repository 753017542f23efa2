package forecast

import (
	"math"
	"slices"
)

// History is what a head learns from: the readings of all sensors over some windows.
type History struct {
	Moments []Moment
	// Readings has, for each sensor, a reading or NaN at each moment. It is nil for a sensor that has none.
	Readings [][]float32
}

// held reports whether a row is kept out of training. The newest rows always are, as the most like what follows.
func (h History) held(row int) bool {
	rows := len(h.Moments)
	block := max(1, rows/blocks, min(minBlock, rows/heldOneIn))
	return (rows-1-row)/block%heldOneIn == 0
}

// HeldRows returns how many rows are kept out of training.
func (h History) HeldRows() int { return len(h.rows(math.MaxInt, h.held)) }

// withoutHeld returns the history with gaps in place of its held rows.
func (h History) withoutHeld() History {
	fit := History{Moments: h.Moments, Readings: make([][]float32, len(h.Readings))}
	for sensor, series := range h.Readings {
		fit.Readings[sensor] = slices.Clone(series)
		for row := range series {
			if h.held(row) {
				fit.Readings[sensor][row] = unknown
			}
		}
	}
	return fit
}

// rows returns at most limit of the rows that are wanted, evenly spaced.
func (h History) rows(limit int, wanted func(row int) bool) []int {
	var all []int
	for row := range h.Moments {
		if wanted(row) {
			all = append(all, row)
		}
	}
	rows := make([]int, min(limit, len(all)))
	for i := range rows {
		rows[i] = all[int64(i)*int64(len(all))/int64(len(rows))]
	}
	return rows
}

// rowsAhead returns, for each of some rows and each horizon, the row that lies so far ahead, or -1.
func (h History) rowsAhead(rows, ahead []int) [][]int {
	byWindow := make(map[int64]int, len(h.Moments))
	for row, moment := range h.Moments {
		byWindow[moment.Window] = row
	}
	later := make([][]int, len(rows))
	for i, row := range rows {
		later[i] = []int{row}
		for _, windows := range ahead[1:] {
			target, found := byWindow[h.Moments[row].Window+int64(windows)]
			if !found {
				target = -1
			}
			later[i] = append(later[i], target)
		}
	}
	return later
}

// past returns a series' readings up to a row, by their age.
func (h History) past(series []float32, row int) past {
	past := noPast
	for before := row; before >= max(0, row-Past+1); before-- {
		age := h.Moments[row].Window - h.Moments[before].Window
		if age < 0 || age >= Past {
			break
		}
		past[age] = series[before]
	}
	return past
}

// examples is some rows of a history, as a head reads them.
type examples struct {
	History
	rows  []int
	later [][]int
	// cells has each sensor's cell for each of the rows.
	cells [][]cell
}

// examples encodes some rows as a node would, and decodes them as the head does.
func (h *Head) examples(history History, rows []int) *examples {
	e := &examples{History: history, rows: rows, later: history.rowsAhead(rows, h.ahead)}
	latent := make([]byte, LatentBytes)
	for _, row := range rows {
		cells := make([]cell, len(h.profiles))
		for sensor, series := range history.Readings[:min(len(cells), len(history.Readings))] {
			if series != nil {
				past := history.past(series, row)
				encode(latent, &past)
				cells[sensor] = h.profiles[sensor].decode(latent)
			}
		}
		e.cells = append(e.cells, cells)
	}
	return e
}

// dropSuspects removes the cells that the head would not believe, so that it learns nothing from a lying sensor.
func (e *examples) dropSuspects(h *Head) {
	for _, cells := range e.cells {
		var suspects []int
		for sensor := range cells {
			if h.profiles[sensor].disputes(&cells[sensor], 1, func(peer int) *cell { return &cells[peer] }) {
				suspects = append(suspects, sensor)
			}
		}
		for _, sensor := range suspects {
			cells[sensor] = cell{}
		}
	}
}
