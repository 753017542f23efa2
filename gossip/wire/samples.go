package wire

import (
	"encoding/binary"
	"iter"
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

// UnpackSamples yields the samples that PackSamples wrote. It stops after limit samples, or where the list is
// malformed.
func UnpackSamples(packed []byte, limit int) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		last, left := int64(-1), limit
		for rest := packed; len(rest) > 0; {
			step, a := binary.Uvarint(rest)
			repeats, b := binary.Uvarint(rest[max(a, 0):])
			if a <= 0 || b <= 0 || step == 0 || repeats > uint64(1<<62-last)/step {
				return
			}
			for range repeats {
				last += int64(step)
				if left == 0 || !yield(last) {
					return
				}
				left--
			}
			rest = rest[a+b:]
		}
	}
}
