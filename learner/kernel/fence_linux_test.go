package kernel

import (
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"unsafe"
)

// fenced returns a page whose end is followed by memory that may not be touched.
func fenced(t *testing.T) []byte {
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, 2*page, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := syscall.Mprotect(memory[page:], syscall.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return memory[:page:page]
}

// Guard values show a stray write. A stray read shows only as a fault.
func TestRaggedEdgesAreNotReadPast(t *testing.T) {
	pages := [...][]byte{fenced(t), fenced(t), fenced(t), fenced(t)}
	last := func(page, rows, cols int) Block {
		start := &pages[page][len(pages[page])-rows*cols*floatBytes]
		return Block{rows, cols, cols, unsafe.Slice((*float32)(unsafe.Pointer(start)), rows*cols)}
	}
	atEachLevel(t, func(*testing.T, *rand.Rand) {
		const depth = 3
		for rows := 1; rows <= 9; rows++ {
			for cols := 1; cols <= 66; cols++ {
				c, b := last(0, rows, cols), last(1, depth, cols)
				Gemm(c, last(2, rows, depth), b, last(3, 1, rows).Data, 0)
				Gemm(c, last(2, depth, rows), b, nil, Transposed|Accumulate)
				new(Dots).Mul(last(0, rows, 1+cols%7), last(1, rows, cols), last(2, 1+cols%7, cols), Accumulate)
				Tanh(last(0, rows, cols).Data, last(1, rows, cols).Data)
				Transpose(c.Data, last(1, rows, cols))
				GatherPixels(c.Data, pages[1][len(pages[1])-cols:], cols, make([]int, rows))
			}
		}
	})
}
