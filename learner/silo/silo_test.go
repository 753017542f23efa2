package silo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/learner"
	"patchwork/learner/models"
)

// table returns a trainer with so many rows of each class. A row has a number near
// its class, a one-hot category of three, and a column that only ten rows have.
func table(t *testing.T, aggregate string, counts ...int) *Trainer {
	t.Helper()
	rng, e := rand.New(rand.NewPCG(1, 1)), Examples{Readings: learner.Readings{Width: 5}}
	for class, count := range counts {
		for i := range count {
			row := []float32{float32(10*class) + float32(rng.NormFloat64()), 0, 0, 0, float32(math.NaN())}
			row[1+rng.IntN(3)] = 1
			if i < 10 {
				row[4] = 7
			}
			e.Rows, e.Targets = append(e.Rows, len(e.Rows)), append(e.Targets, float32(class))
			e.Readings.Values = append(e.Readings.Values, row...)
		}
	}
	model, err := NewModel(Recipe{
		Task: learner.Task{Classes: len(counts)}, Model: "mlp", Input: models.Input{Columns: []int{1, 3, 1}},
		Scaling: learner.FitScaling(e.Readings, e.Rows), Aggregate: aggregate, Rows: len(e.Rows),
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return NewTrainer(model, 0, e)
}

func TestNoPublishedFigureComesFromFewRows(t *testing.T) {
	trainer := table(t, Rehearse, MinGroup-1, MinGroup, 450, 2000)
	profile, groups, rows := trainer.Profile(), make([]int, 4), make([]int, 4)
	for _, group := range profile.Groups {
		groups[group.Class]++
		rows[group.Class] += group.Rows
		if group.Rows < MinGroup || !math.IsNaN(float64(group.Mean[4])) {
			t.Errorf("published %+v", group)
		}
	}
	if !slices.Equal(groups, []int{0, 1, 4, 8}) || !slices.Equal(rows, []int{0, MinGroup, 450, 2000}) ||
		profile.Validate(trainer.recipe) != nil {
		t.Errorf("published %v groups of %v rows", groups, rows)
	}
	if profile := table(t, FedAvg, 500, 500).Profile(); profile.Rows != 1000 || profile.Groups != nil {
		t.Errorf("FedAvg published %+v", profile)
	}
}

func TestProfilesThatDoNotFitAreRefused(t *testing.T) {
	trainer := table(t, Rehearse, 60, 60)
	for name, spoil := range map[string]func(*Profile){
		"class":       func(p *Profile) { p.Groups[0].Class = 2 },
		"width":       func(p *Profile) { p.Groups[0].Deviation = nil },
		"small group": func(p *Profile) { p.Groups[0].Rows = 1 },
		"total":       func(p *Profile) { p.Rows = 100 },
	} {
		profile := trainer.Profile()
		spoil(&profile)
		if profile.Validate(trainer.recipe) == nil {
			t.Errorf("a wrong %s passed", name)
		}
	}
}

func TestRehearsalMakesUpOnlyWhatIsLacking(t *testing.T) {
	trainer := table(t, Rehearse, 300, 300, 0)
	trainer.Rehearse([]Profile{table(t, Rehearse, 300, 300, 600).Profile()})
	const batch = 3000
	readings, targets := trainer.rehearsal.extend(learner.Readings{Width: 5}, make([]float32, batch),
		rand.New(rand.NewPCG(1, 2)))
	targets = targets[batch:]
	if math.Abs(float64(len(targets))-batch/3) > 1 || slices.Min(targets) != 2 {
		t.Fatalf("made up %d rows, from class %v on, for a class that is a third of the mesh",
			len(targets), slices.Min(targets))
	}
	for row := range slices.Chunk(readings.Values, 5) {
		if math.Abs(float64(row[0]-20)) > 6 || row[1]+row[2]+row[3] != 1 || slices.Max(row[1:4]) != 1 {
			t.Fatalf("%v could not be a row of class 2", row)
		}
	}

	trainer = table(t, Rehearse, 300, 100)
	trainer.Rehearse([]Profile{table(t, Rehearse, 600, 200).Profile()})
	if r := trainer.rehearsal; r.groups != nil || !slices.Equal(r.offsets, []float32{0, 0}) {
		t.Errorf("without skew there are %d groups to rehearse, and offsets %v", len(r.groups), r.offsets)
	}
}

func TestAnEpochUsesEachRowOnce(t *testing.T) {
	trainer, rng := table(t, FedAvg, 200, 57), rand.New(rand.NewPCG(1, 2))
	var used []int
	for range trainer.recipe.Steps(257) / 5 {
		batch := trainer.deal(rng)
		used = append(used, batch...)
		if len(batch) < batchRows/2 {
			t.Errorf("a batch has %d rows", len(batch))
		}
	}
	slices.Sort(used)
	if !slices.Equal(used, trainer.examples.Rows) {
		t.Errorf("a fifth of a round used %v", used)
	}
}

func TestRangesHoldWhateverTheMissingRowsAre(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	for trial := range 3000 {
		task, missing := learner.Task{Classes: []int{0, 2, 3, 6}[trial%4]}, rng.IntN(6)
		scored, whole := learner.NewTally(task), learner.NewTally(task)
		for row := range missing + 1 + rng.IntN(8) {
			truth, guess := float32(rng.IntN(max(task.Classes, 2))), float32(rng.IntN(max(task.Classes, 2)))
			whole.Add(truth, guess)
			if row >= missing {
				scored.Add(truth, guess)
			}
		}
		score, accuracy := ScoreRange(scored, missing, whole.Variation), AccuracyRange(scored, missing)
		if got := whole.Score(); got < score.Low-1e-9 || got > score.High+1e-9 {
			t.Fatalf("%+v scores %v, outside %v from %+v", whole, got, score, scored)
		}
		if got := whole.Accuracy(); got < accuracy.Low-1e-9 || got > accuracy.High+1e-9 {
			t.Fatalf("%+v has accuracy %v, outside %v", whole, got, accuracy)
		}
	}
}

func TestRangesAreNoWiderThanTheyMustBe(t *testing.T) {
	tally := learner.Tally{Task: learner.Task{Classes: 3}, Samples: 8, Confusion: []int64{4, 0, 0, 0, 4, 0, 0, 0, 0}}
	// At worst one row of each seen class is taken for the other, or the third class turns up and is missed.
	got := ScoreRange(tally, 2, 0)
	if math.Abs(got.Low-1.6/3) > 0.02 || got.High != 1 || !slices.Equal(Unseen(tally), []int{2}) {
		t.Errorf("got %v", got)
	}
}
