package daemon

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// slackHeap is the size of heap at which returning memory is worth a collection.
	// Steady serving stays under it.
	slackHeap = 8 << 20
	// trimAfter is how much must be allocated before another could find anything.
	trimAfter = 1 << 20
)

// heap hands memory back to the system. Go is slow to, and a sensor has little to lend.
type heap struct {
	// allocated is the total at the last look, and trimmed that at the last trim.
	allocated, trimmed uint64
	// trained is whether a head has come, and its training's garbage has not been looked at.
	trained bool
}

// slack reports whether enough of the heap may be garbage to be worth a collection.
func (h *heap) slack() bool {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	h.allocated = samples[0].Value.Uint64()
	return h.allocated-h.trimmed > trimAfter && samples[1].Value.Uint64()+samples[2].Value.Uint64() > slackHeap
}

// trim hands the heap's garbage back, if there is enough of it.
func (h *heap) trim() {
	if h.slack() {
		h.trimmed = h.allocated
		go debug.FreeOSMemory()
	}
}
