//go:build !amd64 && !arm64

package kernel

func levels() []level { return []level{portable} }

// The portable level has no micro-kernels, so these are never called.

func (p *panel) multiply(int) int { panic("kernel: no micro-kernel") }
func (p *band) multiply()         { panic("kernel: no micro-kernel") }
func bandRows() int               { panic("kernel: no micro-kernel") }
