package wire

import (
	"encoding/binary"
	"errors"
	"slices"
)

// PackSamples writes ascending samples as (step, repeats) pairs of varints, so
// that the rows of a file or a day of windows take a few bytes.
func PackSamples(samples []int64) []byte {
	var packed []byte
	last := int64(-1)
	for len(samples) > 0 {
		step, repeats := samples[0]-last, 0
		for ; repeats < len(samples) && samples[repeats]-last == step; repeats++ {
			last += step
		}
		packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(step)), uint64(repeats))
		samples = samples[repeats:]
	}
	return packed
}

// UnpackSamples refuses to produce more than limit samples.
func UnpackSamples(packed []byte, limit int) ([]int64, error) {
	var samples []int64
	last := int64(-1)
	for len(packed) > 0 {
		step, a := binary.Uvarint(packed)
		repeats, b := binary.Uvarint(packed[max(a, 0):])
		if a <= 0 || b <= 0 || step == 0 || repeats > uint64(limit-len(samples)) || repeats > uint64(1<<62-last)/step {
			return nil, errors.New("malformed list of samples")
		}
		samples = slices.Grow(samples, int(repeats))
		for range repeats {
			last += int64(step)
			samples = append(samples, last)
		}
		packed = packed[a+b:]
	}
	return samples, nil
}
