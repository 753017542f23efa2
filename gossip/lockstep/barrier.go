package lockstep

import (
	"sync"
	"sync/atomic"
)

// spins is how often a worker looks before it sleeps: some hundreds of microseconds' worth. That
// must outlast the waking of a worker, or once one has slept they take turns to. Spinning for
// longer would, on a loaded machine, burn the very core that the late worker is waiting for.
const spins = 1 << 20

// barrier holds workers until all have arrived. It can be used again at once.
type barrier struct {
	workers int32
	arrived atomic.Int32
	opened  atomic.Uint32 // times that all have arrived
	wake    sync.Cond
}

// solo is the barrier of a worker that has no company.
var solo = newBarrier(1)

func newBarrier(workers int) *barrier {
	return &barrier{workers: int32(workers), wake: sync.Cond{L: new(sync.Mutex)}}
}

func (b *barrier) wait() {
	if b.workers == 1 {
		return
	}
	opened := b.opened.Load()
	if b.arrived.Add(1) == b.workers {
		b.arrived.Store(0)
		b.wake.L.Lock()
		b.opened.Add(1)
		b.wake.L.Unlock()
		b.wake.Broadcast()
		return
	}
	for range spins {
		if b.opened.Load() != opened {
			return
		}
	}
	b.wake.L.Lock()
	for b.opened.Load() == opened {
		b.wake.Wait()
	}
	b.wake.L.Unlock()
}
