package average

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestNarrowWeightsErrByHalfAStepOfTheirBlock(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	magnitudes := []float64{1, 0, 1e-3, 500}
	weights := make([]float32, len(magnitudes)*narrowBlock-5)
	for i := range weights {
		weights[i] = float32(magnitudes[i/narrowBlock] * (2*rng.Float64() - 1))
	}
	weights[3] = 0 // as for a node that the head does not read
	encoded := encodeWeights(weights, true)
	got, ok := decodeWeights(encoded, len(weights), true)
	if !ok || got[3] != 0 || len(encoded) != len(weights)+2*len(magnitudes) {
		t.Fatalf("%d bytes gave %v", len(encoded), got)
	}
	for i, w := range weights {
		if math.Abs(float64(got[i]-w)) > 0.6*magnitudes[i/narrowBlock]/narrowSteps {
			t.Errorf("weight %d went from %g to %g", i, w, got[i])
		}
	}
	for _, absurd := range []float64{math.NaN(), math.Inf(-1), 1e6} {
		weights[7] = float32(absurd)
		if _, ok := decodeWeights(encodeWeights(weights, true), len(weights), true); ok {
			t.Errorf("%g passed for sane", absurd)
		}
	}
}
