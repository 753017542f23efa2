package learner

import (
	"iter"
	"math/rand/v2"
)

// Labelled splits the rows whose target is known into those to fit on and
// those held for validation. A nil held holds none.
func Labelled(targets []float32, held []bool) (fit, validation []int) {
	for row, target := range targets {
		switch {
		case isNaN(target):
		case held != nil && held[row]:
			validation = append(validation, row)
		default:
			fit = append(fit, row)
		}
	}
	return fit, validation
}

// evenSample returns at most limit of the rows, evenly spaced.
func evenSample(rows []int, limit int) []int {
	sample := make([]int, min(len(rows), limit))
	for i := range sample {
		sample[i] = rows[int64(i)*int64(len(rows))/int64(len(sample))]
	}
	return sample
}

// deck deals rows in batches, every row once before any row twice.
type deck struct {
	rows []int
	next int
}

func (d *deck) deal(batch []int, rng *rand.Rand) {
	for i := range batch {
		pick := d.next + rng.IntN(len(d.rows)-d.next)
		d.rows[d.next], d.rows[pick] = d.rows[pick], d.rows[d.next]
		batch[i] = d.rows[d.next]
		d.next++
		if d.next == len(d.rows) {
			d.next = 0
		}
	}
}

// Inference runs on this many samples at a time, which stay in cache.
const inferenceBatch = 128

// inBatches yields the rows from 0 up to count, a batch at a time, in one buffer.
func inBatches(count int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		rows := make([]int, min(inferenceBatch, count))
		for first := 0; first < count; first += len(rows) {
			rows = rows[:min(len(rows), count-first)]
			for i := range rows {
				rows[i] = first + i
			}
			if !yield(rows) {
				return
			}
		}
	}
}

// noise is a table of standard normal draws. A run from a random offset
// serves as fresh noise at a fraction of the price.
type noise []float32

func newNoise(batch int, rng *rand.Rand) noise {
	table := make(noise, 32*batch)
	for i := range table {
		table[i] = float32(rng.NormFloat64())
	}
	return table
}

func (n noise) draw(count int, rng *rand.Rand) []float32 {
	return n[rng.IntN(len(n)-count):][:count]
}
