package average

import (
	"math"

	"patchwork/learner"
)

const (
	// narrowBlock is how many narrow weights share a scale. A shorter block spends more
	// bytes on scales, and a longer one lets one large weight blur more small ones.
	narrowBlock = 64
	narrowSteps = 127
)

// encodeWeights writes float32s. If narrow, it writes a signed byte for each weight, and
// then each block's largest magnitude as a float16. That errs far less than a round moves a weight.
func encodeWeights(weights []float32, narrow bool) []byte {
	if !narrow {
		encoded, _ := learner.Floats(weights).MarshalBinary() // cannot fail
		return encoded
	}
	scales := make([]float32, narrowBlocks(len(weights)))
	encoded := make([]byte, len(weights), len(weights)+2*len(scales))
	for i, w := range weights {
		scales[i/narrowBlock] = max(scales[i/narrowBlock], w, -w)
	}
	for i, w := range weights {
		if w != 0 {
			encoded[i] = byte(int32(math.RoundToEven(float64(w / scales[i/narrowBlock] * narrowSteps))))
		}
	}
	return learner.Halve(encoded, scales)
}

// decodeWeights returns the weights, if there are size of them and they are sane.
func decodeWeights(data []byte, size int, narrow bool) ([]float32, bool) {
	var weights learner.Floats
	switch {
	case narrow && len(data) == size+2*narrowBlocks(size):
		scales := make([]float32, narrowBlocks(size))
		learner.Widen(scales, data[size:])
		weights = make([]float32, size)
		for i := range weights {
			weights[i] = float32(int8(data[i])) * (1.0 / narrowSteps) * scales[i/narrowBlock]
		}
	case narrow || len(data) != 4*size || weights.UnmarshalBinary(data) != nil:
		return nil, false
	}
	return weights, learner.Sane(weights)
}

func narrowBlocks(weights int) int { return (weights + narrowBlock - 1) / narrowBlock }
