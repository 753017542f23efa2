package average

import (
	"math"

	"patchwork/learner"
)

const (
	// narrowBlock is how many narrow weights share a scale. A shorter block spends more bytes on scales, and a longer
	// one lets one large weight blur more small ones.
	narrowBlock = 64
	// narrowSteps is the largest value of a signed byte.
	narrowSteps = 127
)

// encodedSize returns the length of what encodeWeights makes of so many weights.
func encodedSize(weights int, narrow bool) int {
	if narrow {
		return weights + 2*narrowBlocks(weights)
	}
	return 4 * weights
}

// encodeWeights writes the weights as float32s. If narrow is set, it writes a signed byte for each weight, and then
// each block's largest magnitude as a float16. The rounding error is far smaller than what one round changes.
func encodeWeights(weights []float32, narrow bool) []byte {
	if !narrow {
		return learner.Floats(weights).Bytes()
	}
	scales := make([]float32, narrowBlocks(len(weights)))
	encoded := make([]byte, len(weights), encodedSize(len(weights), narrow))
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
	case len(data) != encodedSize(size, narrow):
		return nil, false
	case narrow:
		scales := make([]float32, narrowBlocks(size))
		learner.Widen(scales, data[size:])
		weights = make([]float32, size)
		for i := range weights {
			weights[i] = float32(int8(data[i])) * (1.0 / narrowSteps) * scales[i/narrowBlock]
		}
	case weights.UnmarshalBinary(data) != nil:
		return nil, false
	}
	return weights, learner.Sane(weights)
}

func narrowBlocks(weights int) int { return (weights + narrowBlock - 1) / narrowBlock }
