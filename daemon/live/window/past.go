package window

import (
	"patchwork/internal/readings"
)

// Past remembers a node's latest samples, so that each reading can be played with its history.
type Past struct {
	// Lookback is the number of earlier windows that a reading carries, and Length their length.
	Lookback int
	Length   int64
	// EachWindow is as in [readings.Readings].
	EachWindow bool

	samples map[int64]readings.Readings
	// order has the keys of samples, in the order in which they came.
	order []int64
}

// Remember takes a sample. A window keeps its first reading, as it does in the journal.
func (p *Past) Remember(start int64, reading readings.Readings) {
	if _, found := p.samples[start]; found || p.Lookback == 0 || reading.IsImage() {
		return
	}
	if p.samples == nil {
		p.samples = map[int64]readings.Readings{}
	}
	p.samples[start] = reading.Reshape(min(reading.Details, reading.LevelCount()), 0)
	p.order = append(p.order, start)
	// A sensor's history may come between its present readings, and both need their past.
	if len(p.order) > p.Lookback+maxOpen {
		delete(p.samples, p.order[0])
		p.order = p.order[1:]
	}
}

// Extend remembers a sample, and returns its reading with its past.
func (p *Past) Extend(sample Sample) readings.Readings {
	if p.Lookback == 0 || sample.Reading.IsImage() {
		return sample.Reading
	}
	p.Remember(sample.Start, sample.Reading)
	var rows []readings.Readings
	var times []int64
	for start := sample.Start - int64(p.Lookback)*p.Length; start < sample.Start; start += p.Length {
		if earlier, found := p.samples[start]; found {
			rows, times = append(rows, earlier), append(times, start)
		}
	}
	all := readings.Concat(append(rows, sample.Reading)...)
	all.EachWindow = p.EachWindow
	return all.WithPast(p.Lookback, append(times, sample.Start), p.Length, []int{len(rows)})
}
