package kernel

// bandRows returns the most rows whose sums fit in the registers.
func bandRows() int { return maxTileRows }

func (p *band) multiply() { bandNEON(p) }

//go:noescape
func bandNEON(p *band)
