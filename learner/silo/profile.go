package silo

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

const (
	// MinGroup is the fewest rows that any published figure is computed from.
	MinGroup = 50
	// A class is halved at most maxHalvings times, and only while each half keeps
	// twice MinGroup. Finer groups rehearse better, and tell more about their rows.
	maxHalvings = 3
	// halvingPasses is enough for two means to settle.
	halvingPasses = 4
)

// Profile is all that a silo tells of its rows, apart from its weights.
type Profile struct {
	// Rows counts those that it learns from.
	Rows   int     `cbor:"1,keyasint"`
	Groups []Group `cbor:"2,keyasint,omitempty"`
}

// Group sums up some similar rows of one class, one column or pixel at a time.
// It has no covariances, from which single rows can be worked out.
type Group struct {
	Class int `cbor:"1,keyasint"`
	Rows  int `cbor:"2,keyasint"`
	// Mean is NaN for a column that fewer than MinGroup of the rows have.
	Mean      learner.Floats `cbor:"3,keyasint"`
	Deviation learner.Floats `cbor:"4,keyasint"`
}

// Validate checks a profile that another silo sent.
func (p Profile) Validate(recipe Recipe) error {
	left := p.Rows
	for _, g := range p.Groups {
		width := recipe.Scaling.Width
		if g.Class < 0 || g.Class >= recipe.Task.Classes || g.Rows < MinGroup || g.Rows > left ||
			len(g.Mean) != width || len(g.Deviation) != width {
			return errors.New("the profile is for another mesh")
		}
		left -= g.Rows
	}
	if p.Rows < 1 || len(p.Groups) > recipe.Task.Classes<<maxHalvings {
		return errors.New("the profile is outside the limits")
	}
	return nil
}

// Profile returns what the silo publishes. Only rehearsal of classes needs groups.
// The same rows always give the same groups, so that a second run tells nothing new.
func (t *Trainer) Profile() Profile {
	profile := Profile{Rows: t.Rows()}
	if t.recipe.Aggregate != Rehearse {
		return profile
	}
	for class, rows := range t.examples.byClass(t.recipe.Task) {
		if len(rows) >= MinGroup {
			for _, group := range t.divide(rows, maxHalvings) {
				profile.Groups = append(profile.Groups, summarise(class, t.examples.Readings, group))
			}
		}
	}
	return profile
}

func (e Examples) byClass(task learner.Task) [][]int {
	if task.Numeric() {
		return nil
	}
	rows := make([][]int, task.Classes)
	for _, row := range e.Rows {
		class := int(e.Targets[row])
		rows[class] = append(rows[class], row)
	}
	return rows
}

// divide halves rows again and again, by two means that are held to equal sizes.
func (t *Trainer) divide(rows []int, halvings int) [][]int {
	half := len(rows) / 2
	if halvings == 0 || half < 2*MinGroup {
		return [][]int{rows}
	}
	var x learner.Matrix
	t.recipe.Scaling.Load(&x, t.examples.Readings, rows)
	order := rand.New(rand.NewPCG(0, 0)).Perm(len(rows))
	sides, places := make([]float32, len(rows)), make([]float32, len(rows))
	for range halvingPasses {
		for rank, i := range order {
			sides[i] = 1 / float32(half)
			if rank >= half {
				sides[i] = -1 / float32(len(rows)-half)
			}
		}
		clear(places)
		for input := range x.Rows { // Each row's place along the line between the two means.
			kernel.Axpy(places, kernel.Dot(x.Row(input), sides), x.Row(input))
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(places[a], places[b]) })
	}
	for rank, i := range order {
		order[rank] = rows[i]
	}
	return append(t.divide(order[:half], halvings-1), t.divide(order[half:], halvings-1)...)
}

func summarise(class int, r learner.Readings, rows []int) Group {
	group := Group{Class: class, Rows: len(rows), Mean: make(learner.Floats, r.Width),
		Deviation: make(learner.Floats, r.Width)}
	var column []float64
	for i := range r.Width {
		column = column[:0]
		for _, row := range rows {
			if r.Pixels != nil {
				column = append(column, float64(r.Pixels[row*r.Width+i]))
			} else if v := float64(r.Values[row*r.Width+i]); !math.IsNaN(v) && !math.IsInf(v, 0) {
				column = append(column, v)
			}
		}
		mean, deviation := math.NaN(), 0.0
		if len(column) >= MinGroup {
			mean, deviation = stat.PopMeanStdDev(column, nil)
		}
		group.Mean[i], group.Deviation[i] = float32(mean), float32(deviation)
	}
	return group
}
