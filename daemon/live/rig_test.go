package live

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/daemon/live/input"
	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

const (
	second = 1000
	day    = 24 * 60 * 60 * second
	noon   = wire.FirstDated + 1000*day
	// unset is the error of a clock that starts in 1970.
	unset = -noon
)

var none = float32(math.NaN())

// fakeNode is a trained node with one neighbour. It keeps the first reading of each sample, as a real one does.
type fakeNode struct {
	played map[int64][]float32
	// stalled keeps it from storing any answer.
	stalled  bool
	crossing gossip.Ticks
	beats    int
}

func (n *fakeNode) Play(p gossip.Play) {
	if _, found := n.played[p.Span.First]; !found && !n.stalled {
		n.played[p.Span.First] = p.Readings.Values
	}
}

func (n *fakeNode) Settled(wire.Span) bool          { return !n.stalled }
func (n *fakeNode) Held(wire.Kind, int) *wire.Entry { return &wire.Entry{} }
func (n *fakeNode) Island() topology.Set            { return topology.Full(2) }
func (n *fakeNode) Crossing() gossip.Ticks          { return n.crossing }
func (n *fakeNode) BeatSoon()                       { n.beats++ }

// rig is a feed with two columns, on a machine whose clocks the test moves.
type rig struct {
	*Feed
	t    *testing.T
	kit  *kit.Kit
	dir  string
	node *fakeNode
	// loop is held by whoever acts as the loop.
	loop sync.Mutex
	// time is the true time, and clockError how far the system clock is ahead of it.
	time, clockError int64
	booted           int64
	boot             uint64
	synced           bool
}

func newRig(t *testing.T) *rig {
	set, err := dataset.Declare(dataset.Declaration{Nodes: []string{"a=x,y", "b=z"}, Classes: []string{"p,q"}})
	if err != nil {
		t.Fatal(err)
	}
	plan := kit.Plan{Wiring: manifest.Wiring{Inputs: []string{"b=stdin"}}}
	folder, err := kit.Init(filepath.Join(t.TempDir(), "mesh"), set, plan)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, dir: t.TempDir(), node: &fakeNode{played: map[int64][]float32{}}, time: noon}
	r.kit, err = kit.Open(folder.KitDir(0))
	if err != nil {
		t.Fatal(err)
	}
	r.reboot()
	t.Cleanup(r.stop)
	return r
}

func (r *rig) reboot() {
	r.boot++
	r.booted = r.time - 10*second
}

func (r *rig) do(_ context.Context, call func() error) error {
	r.loop.Lock()
	defer r.loop.Unlock()
	return call()
}

func (r *rig) onLoop(call func()) {
	r.loop.Lock()
	defer r.loop.Unlock()
	call()
}

func (r *rig) start() {
	r.Feed = New(Host{
		Kit: r.kit, StoreDir: r.dir, Log: slog.New(slog.DiscardHandler), Do: r.do,
		Queued: func() int { return 0 }, FlushSoon: func() {},
		Labelled: func() func(int64) bool { return func(int64) bool { return false } },
		Machine: func() clock.Machine {
			return clock.Machine{
				Boot: r.boot, Uptime: r.time - r.booted, System: r.time + r.clockError, Synced: r.synced, Battery: true,
			}
		},
	}, r.kit.Manifest)
	r.onLoop(func() { r.Follow(r.kit.Manifest, r.node) })
}

func (r *rig) stop() {
	if r.Feed == nil {
		return
	}
	r.background.Wait()
	r.Stop()
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
	r.Feed = nil
}

// cutPower ends the feed just after a flush of its readings, with no time for anything else.
func (r *rig) cutPower() {
	r.background.Wait()
	r.inputs.Close()
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
	r.Feed = nil
	r.reboot()
}

// run lets time pass, a tick at a time, and then waits for any replay to end.
func (r *rig) run(duration int64) {
	for range duration / 100 {
		r.onLoop(func() {
			r.time += 100
			r.Tick()
			r.Advance()
		})
	}
	r.background.Wait()
}

// sense gives the feed a reading that bears the given time, or none if that is zero.
func (r *rig) sense(stamp int64, values ...float32) error {
	// An arrival in the future counts as now, which keeps the real clock out of the test.
	reading := input.Reading{Values: readings.Readings{Width: 2, Values: values}, Arrived: time.Now().Add(time.Hour)}
	if stamp != 0 {
		reading.Time = time.UnixMilli(stamp)
	}
	return r.deliver(r.t.Context(), reading)
}

// senseEachSecond gives the feed so many readings, and returns their first columns by true sample.
func (r *rig) senseEachSecond(count int) map[int64]float32 {
	truth := map[int64]float32{}
	for range count {
		r.run(second / 2)
		value := float32((r.time - noon) / second)
		truth[r.time-r.time%second] = value
		if err := r.sense(0, value, 0); err != nil {
			r.t.Fatal(err)
		}
		r.run(second / 2)
	}
	return truth
}

func (r *rig) giveTime() {
	r.onLoop(func() {
		if err := r.GiveTime(wire.Time{UnixMS: r.time}); err != nil {
			r.t.Error(err)
		}
	})
	r.background.Wait()
}

// expect checks that exactly these dated samples were played and recorded, with these first columns.
func (r *rig) expect(truths ...map[int64]float32) {
	r.t.Helper()
	want, played, recorded := map[int64]float32{}, map[int64]float32{}, map[int64]float32{}
	for _, truth := range truths {
		maps.Copy(want, truth)
	}
	for sample, values := range r.node.played {
		if wire.Dated(sample) {
			played[sample] = values[0]
		}
	}
	samples, rows, err := r.Recorded(func(int64) bool { return true })
	for i, sample := range samples {
		recorded[sample] = rows.Present(i)[0]
	}
	if err != nil || !maps.Equal(played, want) || !maps.Equal(recorded, want) {
		r.t.Errorf("want %v\nplayed %v\nrecorded %v (%v)", want, played, recorded, err)
	}
}

// undated counts the undated windows and the receipts that were played.
func (r *rig) undated() (windows, receipts int) {
	for sample := range r.node.played {
		switch {
		case !wire.Undated(sample):
		case sample == wire.Receipt(wire.Era(sample)):
			receipts++
		default:
			windows++
		}
	}
	return windows, receipts
}

func (r *rig) warns(code string) bool {
	var health wire.Health
	r.onLoop(func() { r.Describe(&health) })
	return slices.ContainsFunc(health.Warnings, func(w wire.Warning) bool { return w.Code == code })
}
