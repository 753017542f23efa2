package run_test

import (
	"errors"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// toy is a method whose runs take ten ticks and publish one byte.
type toy struct {
	mesh   *gossip.Mesh
	runner *run.Runner[*toyRun]
	// dataFault is what Prepare returns, and begun lists the runs that were started.
	dataFault error
	begun     []uint64
	finished  uint64
}

type toyRun struct {
	toy    *toy
	number uint64
	ends   gossip.Ticks
}

func (t *toy) Start(mesh *gossip.Mesh) gossip.Protocol {
	t.mesh, t.runner = mesh, run.New(mesh, t)
	return t
}

func (t *toy) Vet(*wire.Entry, []byte) error { return nil }
func (t *toy) Receive(int, *wire.Message)    {}
func (t *toy) Tick()                         {}
func (t *toy) Resting() bool                 { return false }
func (t *toy) Advance()                      { t.runner.Advance() }
func (t *toy) Play(gossip.Play)              {}
func (t *toy) Settled(wire.Span) bool        { return true }

func (t *toy) Adopted(entry *wire.Entry, _ []byte) {
	if entry.Kind == wire.KindPart && entry.Slot == t.mesh.Self() {
		t.finished = entry.Run
	}
}

func (t *toy) Progress() wire.Progress {
	progress := wire.Progress{Run: t.finished}
	t.runner.Report(&progress)
	return progress
}

func (t *toy) Due() uint64 {
	if ordered := t.mesh.Order().Run; ordered > t.finished {
		return ordered
	}
	return 0
}

func (t *toy) Begin(number uint64) (*toyRun, bool) {
	t.begun = append(t.begun, number)
	return &toyRun{toy: t, number: number, ends: t.mesh.Now() + 10}, true
}

func (r *toyRun) Prepare() error                  { return r.toy.dataFault }
func (r *toyRun) Needed(due uint64) bool          { return due == r.number }
func (r *toyRun) Progress() (wire.Phase, float64) { return wire.Training, 0.5 }

func (r *toyRun) Train() (*run.Result, bool, error) {
	entry := wire.Entry{Kind: wire.KindPart, Slot: r.toy.mesh.Self(), Version: r.number, Run: r.number}
	return &run.Result{Entry: entry, Body: []byte{byte(r.number)}}, r.toy.mesh.Now() >= r.ends, nil
}

// world is a complete graph of toys, of which the tests watch the first.
type world struct {
	*memnet.Net
	*toy
	t *testing.T
}

func newWorld(t *testing.T, nodes int) world {
	t.Helper()
	graph, positions, err := topology.Build("complete", nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	var configs []gossip.Config
	membership := gossip.Membership{Graph: graph, Positions: positions, Members: topology.Full(nodes)}
	for slot := range nodes {
		configs = append(configs, gossip.Config{
			Self: slot, Membership: membership, Method: new(toy),
		})
	}
	w := world{Net: memnet.New(configs, memnet.Weather{}, 1), toy: configs[0].Method.(*toy), t: t}
	w.await("the links are up", func() bool { return w.mesh.Links().Len() == nodes-1 })
	return w
}

func (w world) order(number uint64) {
	w.t.Helper()
	if err := w.Nodes[0].Train(wire.Order{Run: number}); err != nil {
		w.t.Fatal(err)
	}
	w.Settle()
}

// await returns how long it took until done.
func (w world) await(what string, done func() bool) gossip.Ticks {
	w.t.Helper()
	began := w.mesh.Now()
	if !w.Until(2000, done) {
		w.t.Fatalf("gave up waiting until %s", what)
	}
	return w.mesh.Now() - began
}

func TestANewOrderReplacesTheRunInProgress(t *testing.T) {
	w := newWorld(t, 1)
	w.order(1)
	if progress := w.Progress(); progress.Training != 1 || progress.Done != 0.5 || w.runner.Resting() {
		t.Errorf("a run in progress reports %+v", progress)
	}
	w.order(2)
	w.await("a run ends", func() bool { return w.finished != 0 })
	if w.finished != 2 || w.Progress().Phase != wire.Idle || !w.runner.Resting() {
		t.Errorf("the node finished run %d and reports %+v", w.finished, w.Progress())
	}
}

func TestAFailedRunIsReportedAndRetriedAfterAPause(t *testing.T) {
	w := newWorld(t, 1)
	w.dataFault = errors.New("no rows")
	w.order(1)
	if progress := w.Progress(); !progress.Failed || progress.Training != 0 || len(progress.Warnings) != 1 {
		t.Errorf("a failed run reports %+v", progress)
	}
	w.dataFault = nil
	if took := w.await("the run ends", func() bool { return w.finished == 1 }); took != gossip.RetryAfter+10 {
		t.Errorf("the pause and the second attempt took %d ticks", took)
	}
	if progress := w.Progress(); progress.Failed || len(progress.Warnings) != 0 {
		t.Errorf("after a success the node reports %+v", progress)
	}
}

func TestANewOrderDoesNotWaitForTheLastOnesRetry(t *testing.T) {
	w := newWorld(t, 1)
	w.dataFault = errors.New("too many epochs")
	w.order(1)
	w.dataFault = nil
	w.order(2)
	if took := w.await("the run ends", func() bool { return w.finished == 2 }); took != 10 {
		t.Errorf("the run took %d ticks", took)
	}
}

func TestAFullStoreDoesNotCostTheTraining(t *testing.T) {
	w := newWorld(t, 1)
	w.order(1)
	w.Stores[0].Full = true
	w.await("the store fails", func() bool { return !w.mesh.StoreWorks() })
	w.Stores[0].Full = false
	w.await("the result is kept", func() bool { return w.finished == 1 })
	if !slices.Equal(w.begun, []uint64{1}) {
		t.Errorf("the node began runs %v", w.begun)
	}
}

func TestABarrierRemindsASilentNeighbourAndThenExcusesIt(t *testing.T) {
	w := newWorld(t, 2)
	barrier, reminded := run.NewBarrier(w.mesh), 0
	passed := func() bool { return !barrier.Holds(topology.SetOf(1), func(int) { reminded++ }) }

	const allowance = 70
	barrier.Begin(allowance)
	if took := w.await("the deadline", passed); took < allowance+3*w.mesh.Timeout(1) || reminded != 3 {
		t.Errorf("the barrier gave up after %d ticks and %d reminders", took, reminded)
	}
	barrier.Begin(allowance)
	if !passed() {
		t.Error("an excused neighbour was waited for again")
	}
	barrier.Readmit(1)
	if passed() || !barrier.Holding() {
		t.Error("a readmitted neighbour was not waited for")
	}
}

func TestABarrierWaitsWhileThereIsProgressButNotForTheDead(t *testing.T) {
	w := newWorld(t, 2)
	barrier := run.NewBarrier(w.mesh)
	passed := func() bool { return !barrier.Holds(topology.SetOf(1), func(int) {}) }

	barrier.Begin(0)
	for tick := range 1000 {
		if tick%20 == 0 {
			barrier.Extend(1)
		}
		if passed() {
			t.Fatalf("the barrier gave up at tick %d on a neighbour that was making progress", tick)
		}
		w.Net.Tick()
	}
	barrier.Begin(1000)
	w.Crash(1)
	if took := w.await("the death is noticed", passed); took > 5*gossip.Second {
		t.Errorf("a dead neighbour held the barrier for %d ticks", took)
	}
}
