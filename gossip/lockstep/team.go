package lockstep

import (
	"sync"
	"sync/atomic"
)

// spins is how often a worker checks whether a stage has ended before it sleeps, which takes some tens of microseconds.
// More spares an idle machine the cost of waking a worker, and on a busy one burns a core that a late worker needs.
const spins = 1 << 17

// team runs a sequence of stages on several goroutines. Each stage is cut into one portion for each worker, and no
// stage starts before the one before it has ended.
//
// A worker does its own portion first, so on an idle machine the same data stays in the same core's cache. It then
// does any portion that nobody has started. So on a busy machine nobody waits for a worker that is not running, unless
// that worker was stopped in the middle of a portion.
type team struct {
	// started has, for each portion, the number of stages in which a worker has taken it.
	started []paddedCounter
	// finished counts the portions that are done, over all stages.
	finished paddedCounter
	ended    sync.Cond
}

// paddedCounter has a cache line to itself.
type paddedCounter struct {
	atomic.Int64
	_ [120]byte
}

// runStages calls do for every portion of every stage, on as many goroutines as there are portions.
func runStages(stages, portions int, do func(stage, portion int)) {
	t := &team{started: make([]paddedCounter, portions), ended: sync.Cond{L: new(sync.Mutex)}}
	var group sync.WaitGroup
	for worker := range portions {
		group.Go(func() {
			for stage := t.stage(); stage < stages; stage = t.stage() {
				t.work(worker, stage, do)
				t.await(stage)
			}
		})
	}
	group.Wait()
}

// stage returns the first stage that has not ended.
func (t *team) stage() int { return int(t.finished.Load() / int64(len(t.started))) }

// work does the portions of a stage that nobody has started, beginning with the worker's own.
func (t *team) work(worker, stage int, do func(stage, portion int)) {
	portions, turn := len(t.started), int64(stage)
	for i := range portions {
		portion := (worker + i) % portions
		if t.started[portion].Load() != turn || !t.started[portion].CompareAndSwap(turn, turn+1) {
			continue
		}
		do(stage, portion)
		if t.finished.Add(1) == (turn+1)*int64(portions) {
			t.ended.L.Lock()
			t.ended.Broadcast()
			t.ended.L.Unlock()
			return
		}
	}
}

// await returns when a stage has ended.
func (t *team) await(stage int) {
	end := int64(stage+1) * int64(len(t.started))
	for range spins {
		if t.finished.Load() >= end {
			return
		}
	}
	t.ended.L.Lock()
	defer t.ended.L.Unlock()
	for t.finished.Load() < end {
		t.ended.Wait()
	}
}
