package learner_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/learner"
)

func TestReadingsSliceAndPick(t *testing.T) {
	pixels := learner.Readings{Width: 2, Pixels: []uint8{0, 1, 2, 3, 4, 5}}
	got := pixels.Slice(1, 3).Pick([]int{1, 0, 1})
	if got.Len() != 3 || !slices.Equal(got.Pixels, []uint8{4, 5, 2, 3, 4, 5}) {
		t.Errorf("got %+v", got)
	}
	values := learner.Readings{Width: 1, Values: []float32{7, 8, 9}}
	wantClose(t, "values", values.Slice(1, 3).Pick([]int{1, 0}).Values, 9, 8)
	if n := (learner.Readings{}).Len(); n != 0 {
		t.Errorf("no readings have length %d", n)
	}
}

func TestScalingOfPixels(t *testing.T) {
	r := learner.Readings{Width: 2, Pixels: []uint8{0, 51, 102, 255}}
	var x learner.Matrix
	learner.FitScaling(r, nil).Load(&x, r, []int{1, 0})
	wantClose(t, "inputs", x.Data, 0.4, 0, 1, 0.2)
}

func TestScalingFitsTrainingRowsAndFlagsGaps(t *testing.T) {
	r := learner.Readings{Width: 3, Values: []float32{
		10, 5, nan,
		30, 5, nan,
		nan, 6, 2,
		1e30, float32(math.Inf(1)), nan,
	}}
	var x learner.Matrix
	learner.FitScaling(r, []int{0, 1}).Load(&x, r, []int{0, 1, 2, 3})
	wantClose(t, "a varying column", x.Row(0), -1, 1, 0, 8)
	wantClose(t, "a constant column", x.Row(1), 0, 0, 1, 0)
	wantClose(t, "an empty column", x.Row(2), 0, 0, 2, 0)
	wantClose(t, "flags", x.Slice(3, 6).Data, 0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 0, 1)
}

func TestScalingIgnoresSentinelsButKeepsRareCategories(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	r := learner.Readings{Width: 2}
	for range 2500 {
		r.Values = append(r.Values, float32(20+2*rng.NormFloat64()), 0)
	}
	r.Values[0], r.Values[1] = -9999, 1
	s := learner.FitScaling(r, rng.Perm(r.Len()))
	if math.Abs(float64(s.Mean[0]-20)) > 0.2 || math.Abs(float64(s.Spread[0]-2)) > 0.2 ||
		math.Abs(float64(s.Spread[1]-0.02)) > 1e-3 {
		t.Errorf("got %+v", s)
	}
}
