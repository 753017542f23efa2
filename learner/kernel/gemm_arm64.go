package kernel

// levels lists what this processor runs, best first. Every arm64 has NEON.
func levels() []level { return []level{neon, portable} }

// multiply computes as many of the next cols columns as one kernel takes, and
// returns how many that is.
func (p *panel) multiply(cols int) int {
	switch {
	case cols >= 16:
		panel16NEON(p)
		return 16
	case cols >= 4:
		panel4NEON(p)
		return 4
	}
	panel1NEON(p)
	return 1
}

//go:noescape
func panel16NEON(p *panel)

//go:noescape
func panel4NEON(p *panel)

//go:noescape
func panel1NEON(p *panel)
