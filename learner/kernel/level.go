package kernel

// level is an instruction set for which there are micro-kernels.
type level int

const (
	portable level = iota
	avx2
	avx512
	neon
)

func (l level) String() string { return [...]string{"portable", "avx2", "avx512", "neon"}[l] }

// active is the best level that this processor runs. Only tests change it.
var active = levels()[0]
