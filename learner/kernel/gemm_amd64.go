package kernel

import "golang.org/x/sys/cpu"

// levels lists what this processor runs, best first.
func levels() []level {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return []level{portable}
	case !cpu.X86.HasAVX512F:
		return []level{avx2, portable}
	}
	return []level{avx512, avx2, portable}
}

// multiply computes as many of the next cols columns as one kernel takes, and
// returns how many that is.
func (p *panel) multiply(cols int) int {
	if active == avx2 {
		if cols >= 16 {
			panel16AVX2(p)
			return 16
		}
		cols = min(cols, 8)
		panel8AVX2(p, &laneMasks[8-cols])
		return cols
	}
	if cols > 64 && cols <= 80 {
		cols = 48 // rather than leave the rest to the narrowest kernel, which is half as fast
	}
	cols = min(cols, 64)
	last := uint16(0xffff) >> (-cols & 15)
	switch {
	case cols > 48:
		panel64AVX512(p, last)
	case cols > 32:
		panel48AVX512(p, last)
	case cols > 16:
		panel32AVX512(p, last)
	default:
		panel16AVX512(p, last)
	}
	return cols
}

// The eight values from laneMasks[8-n] select the first n lanes.
var laneMasks = [16]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// Each kernel is named for its width. Of its last vector, it touches only the
// lanes that last selects.

//go:noescape
func panel64AVX512(p *panel, last uint16)

//go:noescape
func panel48AVX512(p *panel, last uint16)

//go:noescape
func panel32AVX512(p *panel, last uint16)

//go:noescape
func panel16AVX512(p *panel, last uint16)

//go:noescape
func panel16AVX2(p *panel)

//go:noescape
func panel8AVX2(p *panel, last *int32)
