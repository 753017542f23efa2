package learner

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

// shifted returns r with an amount added to its first column from a row on.
func shifted(r Readings, from int, amount float32) Readings {
	r.Values = slices.Clone(r.Values)
	for i := from * r.Width; i < len(r.Values); i += r.Width {
		r.Values[i] += amount
	}
	return r
}

func TestAnEncoderResolvesReadingsBeforeAndAfterAShift(t *testing.T) {
	for _, shift := range []float32{30, 1000, -1e5} {
		s := quadrants(1, 2000)
		s.readings[0] = shifted(s.readings[0], 1400, shift)
		e, err := UnmarshalEncoder(FitEncoder(s.recipe, 0, s.readings[0], s.targets, s.held).Marshal())
		if err != nil {
			t.Fatal(err)
		}
		l := Latents{Slots: 1, Width: s.recipe.Latent, Data: e.Encode(s.readings[0])}
		h := s.train(l, nil, 1)
		before, after := s, s
		before.held = append(slices.Clone(s.held[:1400]), make([]bool, 600)...)
		after.held = append(make([]bool, 1400), s.held[1400:]...)
		if old, recent := before.score(h, l).Accuracy(), after.score(h, l).Accuracy(); min(old, recent) < 0.75 {
			t.Errorf("accuracy is %.2f before a shift of %v, and %.2f after it", old, shift, recent)
		}
	}
}

func TestOnlyClustersThatVaryAndLieFarApartAreFolded(t *testing.T) {
	rng := stream(1, 1)
	for name, c := range map[string]struct {
		value func(row int) float32
		folds int
	}{
		"noise":          {func(int) float32 { return float32(rng.NormFloat64()) }, 0},
		"a long tail":    {func(int) float32 { return float32(math.Exp(2 * rng.NormFloat64())) }, 0},
		"codes":          {func(row int) float32 { return []float32{0, 1, 999}[row%3] }, 0},
		"no values":      {steadily(unknown), 0},
		"one wild value": {func(row int) float32 { return rng.Float32() + float32(row/1999*9999) }, 0},
		"two shifts":     {func(row int) float32 { return rng.Float32() + float32(row/700*100) }, 2},
	} {
		r := series(2000, c.value)
		if got := fitFolds(r, fitRows(r, nil)); len(got) != c.folds {
			t.Errorf("%s: the folds are %v, want %d", name, got, c.folds)
		}
	}
}

func TestAnEncoderSuitsMoreOfTheSameButNotAShift(t *testing.T) {
	s := quadrants(1, 1400)
	all := s.readings[0]
	e := FitEncoder(s.recipe, 0, all.Slice(0, 1000), s.targets[:1000], s.held[:1000])
	if !e.Suits(all, s.held) {
		t.Error("more of the same readings do not suit it")
	}
	if e.Suits(shifted(all, 1000, 3), s.held) || e.Suits(shifted(all, 1370, 20), s.held) {
		t.Error("shifted readings suit it")
	}
}

func TestAGapInTheColumnThatDecidesMakesALatentMissing(t *testing.T) {
	s := newScene(Task{Classes: 2}, 1, 1000, func(_, y float64) float32 { return float32(max(0, math.Copysign(1, y))) })
	r := s.readings[0]
	for row, target := range s.targets {
		r.Values[2*row+1] = target
	}
	gaps := Readings{Width: 2, Values: []float32{unknown, 1, 20, unknown}}
	latents := FitEncoder(s.recipe, 0, r, s.targets, s.held).Encode(gaps)
	if latents[0] == Missing || latents[s.recipe.Latent] != Missing {
		t.Errorf("a gap in the idle column and one in the deciding column give %v", latents)
	}
	for row := 0; row < r.Len(); row += 9 {
		r.Values[2*row+1] = unknown
	}
	if latents := FitEncoder(s.recipe, 0, r, s.targets, s.held).Encode(gaps); bytes.Contains(latents, []byte{Missing}) {
		t.Errorf("an encoder that met such gaps in training gives %v", latents)
	}
}

func TestAGapInTheCategoriesThatDecideMakesALatentMissing(t *testing.T) {
	s := newScene(Task{Classes: 2}, 1, 1000, func(_, y float64) float32 { return float32(max(0, math.Copysign(1, y))) })
	r := Readings{Width: 3}
	for row, target := range s.targets {
		r.Values = append(r.Values, s.readings[0].Values[2*row], 1-target, target)
	}
	gaps := Readings{Width: 3, Values: []float32{unknown, 0, 1, 20, unknown, unknown}}
	latents := FitEncoder(s.recipe, 0, r, s.targets, s.held).Encode(gaps)
	if latents[0] == Missing || latents[s.recipe.Latent] != Missing {
		t.Errorf("a gap in the idle column and one in the deciding categories give %v", latents)
	}
}

func TestRebuildingIsDroppedOnlyWhereANodeDoesBetterAlone(t *testing.T) {
	const rows, width = 2000, 12
	rng, r := stream(1, 1), Readings{Width: width, Values: make([]float32, width)}
	for len(r.Values) < rows*width {
		r.Values = append(r.Values, 0.95*r.Values[len(r.Values)-width]+float32(rng.NormFloat64()))
	}
	for _, ownShare := range []float32{1, 0.1} {
		targets, held := make([]float32, rows), make([]bool, rows)
		for row := range targets {
			targets[row] = ownShare*r.Values[row*width] + 3*(1-ownShare)*float32(rng.NormFloat64())
			held[row] = row%5 == 0
		}
		recipe := Recipe{Nodes: 1, Latent: 2, Epochs: 10}
		chosen := FitEncoder(recipe, 0, r, targets, held)
		recipe.Without = []string{"rebuild"}
		dropped := bytes.Equal(chosen.Marshal(), FitEncoder(recipe, 0, r, targets, held).Marshal())
		if dropped != (ownShare == 1) {
			t.Errorf("with %v of the target in the node's readings, rebuilding was dropped: %t", ownShare, dropped)
		}
	}
}
