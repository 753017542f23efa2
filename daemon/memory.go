package daemon

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// slackHeap is the size of heap at which returning memory is worth a collection.
	// Steady serving stays under it.
	slackHeap = 8 << 20
	// trimAfter is how much must be allocated after one trim before the next is worth trying.
	trimAfter = 1 << 20
)

// heap hands memory back to the system. Go is slow to do so by itself, and a sensor has little to spare.
type heap struct {
	// allocated is the bytes ever allocated, as of the last call to slack. trimmed is what it was at the last trim.
	allocated, trimmed uint64
	// trained is whether a new head has come, so that the heap is to be trimmed once training ends.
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
