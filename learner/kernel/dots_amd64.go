package kernel

// bandRows returns the most rows whose sums fit in the registers.
func bandRows() int {
	if active == avx2 {
		return 3
	}
	return maxTileRows
}

func (p *band) multiply() {
	if active == avx2 {
		bandAVX2(p, &laneMasks[8-p.depth%8])
	} else {
		bandAVX512(p, 1<<(p.depth%16)-1)
	}
}

// Of a row's last, partial vector, each kernel reads only the lanes that last selects.

//go:noescape
func bandAVX512(p *band, last uint16)

//go:noescape
func bandAVX2(p *band, last *int32)
