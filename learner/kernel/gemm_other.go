//go:build !amd64 && !arm64

package kernel

func levels() []level { return []level{portable} }

func (p *panel) multiply(int) int { panic("kernel: the portable level has no micro-kernel") }

func (p *band) multiply() { panic("kernel: the portable level has no micro-kernel") }

func bandRows() int { return maxTileRows }
