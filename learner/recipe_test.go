package learner

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var unknown = float32(math.NaN())

// scene is a made-up field. Each node reads two noisy views of a hidden
// point, and the target is a function of that point.
type scene struct {
	recipe   Recipe
	readings []Readings
	targets  []float32
	held     []bool
}

func newScene(task Task, nodes, rows int, target func(x, y float64) float32) scene {
	rng := rand.New(rand.NewPCG(1, 2))
	s := scene{recipe: Recipe{Task: task, Nodes: nodes, Latent: 4, Hidden: 32, Epochs: 30, Seed: 1},
		readings: make([]Readings, nodes)}
	for row := range rows {
		x, y := rng.NormFloat64(), rng.NormFloat64()
		s.targets, s.held = append(s.targets, target(x, y)), append(s.held, row%4 == 0)
		for node := range s.readings {
			r := &s.readings[node]
			r.Width = 2
			r.Values = append(r.Values, float32(20+x+0.3*rng.NormFloat64()), float32(500*(y+0.3*rng.NormFloat64())))
		}
	}
	return s
}

// quadrants needs both coordinates, so no linear model of one solves it.
func quadrants(nodes, rows int) scene {
	return newScene(Task{Classes: 2}, nodes, rows, func(x, y float64) float32 {
		if x*y > 0 {
			return 1
		}
		return 0
	})
}

func (s scene) encode() Latents {
	l := NewLatents(len(s.targets), len(s.readings), s.recipe.Latent)
	for slot, r := range s.readings {
		l.Fill(slot, FitEncoder(s.recipe, slot, r, s.targets, s.held).Encode(r))
	}
	return l
}

// train runs a crew that averages all its weights after each round.
func (s scene) train(l Latents, start *Head, crew int) *Head {
	var trainers []*HeadTrainer
	for rank := range crew {
		trainers = append(trainers, NewHeadTrainer(s.recipe, l, s.targets, s.held, start, rank, crew))
	}
	for round := range trainers[0].Rounds() {
		mean := make([]float32, len(trainers[0].Weights()))
		for _, t := range trainers {
			t.Train(round)
			for i, w := range t.Weights() {
				mean[i] += w / float32(crew)
			}
		}
		for _, t := range trainers {
			copy(t.Weights(), mean)
		}
	}
	return trainers[0].Head()
}

// score tallies a head's answers on the held rows.
func (s scene) score(h *Head, l Latents) Tally {
	tally := NewTally(h.Task())
	for row, answer := range slices.Collect(slices.Chunk(h.Predict(l), h.Task().Outputs())) {
		guess := answer[0]
		if !h.Task().Numeric() {
			guess = float32(slices.Index(answer, slices.Max(answer)))
		}
		if s.held[row] {
			tally.Add(s.targets[row], guess)
		}
	}
	return tally
}

// only returns l with every other slot missing.
func only(l Latents, slots ...int) Latents {
	kept := NewLatents(l.Len(), l.Slots, l.Width)
	for sample := range l.Len() {
		for _, slot := range slots {
			kept.Put(sample, slot, l.At(sample, slot))
		}
	}
	return kept
}

func TestEncoderWorkDoesNotGrowWithTheMesh(t *testing.T) {
	total := func(nodes int) float64 { return float64(nodes) * Recipe{Nodes: nodes}.encoderWork(60000) }
	for _, nodes := range []int{4, 49, 196, 784} {
		if total(nodes) > 1.001*total(16) {
			t.Errorf("%d encoders see %.0f samples, and 16 see %.0f", nodes, total(nodes), total(16))
		}
	}
}

func TestEffortMultipliesWork(t *testing.T) {
	plain, triple := Recipe{Nodes: 16}, Recipe{Nodes: 16, Effort: 3}
	for name, ratio := range map[string]float64{
		"head":    triple.headWork(5000) / plain.headWork(5000),
		"encoder": triple.encoderWork(5000) / plain.encoderWork(5000),
	} {
		if math.Abs(ratio-3) > 1e-9 {
			t.Errorf("effort 3 multiplies the %s's work by %v", name, ratio)
		}
	}
}

func TestDeckDealsEveryRowBeforeAnyTwice(t *testing.T) {
	rows := []int{2, 3, 5, 7, 11, 13}
	d, dealt := deck{rows: slices.Clone(rows)}, make([]int, 3*len(rows))
	for batch := range slices.Chunk(dealt, 4) {
		d.deal(batch, stream(1, 1))
	}
	for pass := range slices.Chunk(dealt, len(rows)) {
		slices.Sort(pass)
		if !slices.Equal(pass, rows) {
			t.Errorf("a pass dealt %v", pass)
		}
	}
}
