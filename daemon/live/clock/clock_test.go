package clock

import (
	"math"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	noon = wire.FirstDated + 1000*day
	day  = 24 * 60 * 60 * 1000
	// unset is the error of a clock that starts in 1970.
	unset = -noon
)

// device is a clock, on a machine whose system clock is off by some error.
type device struct {
	*Clock
	booted, error int64
}

// field is devices in a line. Each hears those beside it once a second.
type field struct {
	t       *testing.T
	now     int64
	devices []*device
	cut     map[int]bool // between a slot and the next
}

func newField(t *testing.T, errors ...int64) *field {
	f := &field{t: t, now: noon, devices: make([]*device, len(errors)), cut: map[int]bool{}}
	for slot, e := range errors {
		f.boot(slot, e)
	}
	return f
}

func (f *field) boot(slot int, e int64) {
	config := Config{Self: slot, Slots: len(f.devices), Alone: len(f.devices) == 1}
	if old := f.devices[slot]; old != nil {
		config.Mark = old.Mark
	}
	f.devices[slot] = &device{Clock: New(config, f.now+e), booted: f.now, error: e}
}

func (f *field) run(seconds int) {
	for range seconds {
		f.now += 1000
		words := make([]Word, len(f.devices))
		for slot, d := range f.devices {
			d.Tick(f.now-d.booted, f.now+d.error)
			words[slot] = d.Say(f.now - d.booted)
		}
		for slot, d := range f.devices {
			if slot > 0 && !f.cut[slot-1] {
				d.Hear(f.now-d.booted, words[slot-1])
			}
			if slot+1 < len(words) && !f.cut[slot] {
				d.Hear(f.now-d.booted, words[slot+1])
			}
		}
	}
}

func (f *field) time(slot int) int64 {
	now, _ := f.devices[slot].Now(f.now - f.devices[slot].booted)
	return now
}

func (f *field) give(slot int, time int64, insist bool) bool {
	return f.devices[slot].Give(f.now-f.devices[slot].booted, time, insist)
}

func (f *field) agreeOn(want int64) {
	f.t.Helper()
	for slot := range f.devices {
		if got := f.time(slot); !near(got, want, 20) {
			f.t.Fatalf("slot %d goes by %d, which is %d ms from %d", slot, got, got-want, want)
		}
	}
}

func TestWrongClocksAreOutvotedAndNeverUsed(t *testing.T) {
	for name, errors := range map[string][]int64{
		"1970":                 {0, unset, 0},
		"a day ahead":          {day, 0, 0},
		"a day behind":         {0, -day, 0},
		"two wrong, together":  {day, day + 9000, 0, 0, 0},
		"one right among 1970": {unset, 0, unset},
	} {
		t.Run(name, func(t *testing.T) {
			f := newField(t, errors...)
			for range 10 {
				f.run(1)
				for slot := range errors {
					if now := f.time(slot); wire.Dated(now) && !near(now, f.now, 20) {
						t.Fatalf("slot %d went by a time %d ms off", slot, now-f.now)
					}
				}
			}
			f.agreeOn(f.now)
			for slot, d := range f.devices {
				if got := d.Offset(f.now - d.booted); !near(got, errors[slot], 20) {
					t.Errorf("slot %d has the offset %d, want %d", slot, got, errors[slot])
				}
			}
		})
	}
}

func TestAJumpMovesOneVote(t *testing.T) {
	for _, jump := range []int64{day, -day, unset} {
		f := newField(t, 0, 0)
		f.run(5)
		f.devices[0].error = jump
		for range 5 {
			f.run(1)
			f.agreeOn(f.now)
		}
		f.cut[0] = true
		f.run(100)
		f.agreeOn(f.now)
	}
}

func TestTheMeshFollowsWhenMostClocksAreSet(t *testing.T) {
	for _, e := range []int64{day, -day} {
		f := newField(t, e, e, e)
		f.run(5)
		f.agreeOn(f.now + e)
		f.devices[0].error, f.devices[1].error = 0, 0
		f.run(5)
		f.agreeOn(f.now)
	}
}

func TestTwoClocksThatDisagreeDateNothing(t *testing.T) {
	f := newField(t, 0, day)
	if f.run(10); !wire.Undated(f.time(0)) {
		t.Fatalf("the time is %d", f.time(0))
	}
	f.agreeOn(f.time(0))
}

func TestALoneNodeBelievesOnlyAClockThatCarriesOn(t *testing.T) {
	f := newField(t, 0, 0)
	f.run(5)
	f.cut[0] = true
	f.boot(0, 0)
	f.boot(1, day)
	if f.run(10); f.time(0) != f.now || !wire.Undated(f.time(1)) {
		t.Errorf("the times are %d and %d at %d", f.time(0), f.time(1), f.now)
	}
}

func TestRebootsWithNoClockNeverRepeatASample(t *testing.T) {
	f := newField(t, 0, 0, 0, 0)
	f.run(5)
	last := f.now
	for _, e := range []int64{-60_000, unset, unset} { // the first is a clock restored from disk
		for slot := range f.devices {
			f.boot(slot, e)
		}
		f.run(10)
		if f.agreeOn(f.time(0)); !wire.Undated(f.time(0)) || f.time(0) <= last {
			t.Fatalf("the time is %d, after %d", f.time(0), last)
		}
		f.run(100)
		last = f.time(0)
	}
	if f.give(0, noon-day, false) {
		t.Error("a sink dated the mesh to before its mark")
	}
	f.give(3, f.now, false)
	f.run(4)
	f.agreeOn(f.now)
}

func TestUndatedIslandsShareNoSample(t *testing.T) {
	f := newField(t, unset, unset, unset, unset)
	f.cut[1] = true
	if f.run(10); near(f.time(0), f.time(3), eraLength/2) {
		t.Errorf("the islands count from %d and %d", f.time(0), f.time(3))
	}
	later := max(f.time(0), f.time(3))
	f.cut[1] = false
	f.run(4)
	f.agreeOn(later + 4000)
}

func TestASinkOverrulesADatedMeshOnlyIfItInsists(t *testing.T) {
	f := newField(t, day, day)
	if f.run(5); f.give(0, f.now, false) || !f.give(0, f.now, true) {
		t.Fatal("the sink was heard at the wrong time")
	}
	f.run(2)
	f.agreeOn(f.now)
	f.give(1, f.now-5000, false) // drift is mended unasked
	f.run(2)
	f.agreeOn(f.now - 5000)
}

func TestALateHeartbeatChangesNothing(t *testing.T) {
	f := newField(t, 0, 0, 0)
	f.run(5)
	late := f.devices[1].Say(5000)
	f.run(30)
	f.devices[0].Hear(35_000, late)
	f.agreeOn(f.now)
}

func FuzzHear(f *testing.F) {
	f.Add(wire.Marshal(Word{Tallies: []Tally{{Time: noon, For: topology.SetOf(1, 900)}}, Count: wire.FirstUndated + 1}))
	f.Fuzz(func(t *testing.T, data []byte) {
		word, _ := wire.Unmarshal[Word](data)
		c := New(Config{Slots: 4}, noon)
		c.Hear(1000, word)
		c.Tick(listenFor, noon+listenFor)
		if now, known := c.Now(listenFor); !known || !(wire.Span{First: now, Count: 1}).Valid() || !wire.Live(now) {
			t.Errorf("the time is %d", now)
		}
	})
}

func TestASinkOutbidsAGarbageSerial(t *testing.T) {
	const truth = wire.FirstDated + 1000
	c, garbage := New(Config{Slots: 2}, 0), Word{Given: wire.FirstUndated / 2, Serial: math.MaxUint32}
	c.Hear(0, garbage)
	c.Give(0, truth, true)
	c.Hear(0, garbage)
	if now, _ := c.Now(0); now != truth {
		t.Errorf("the time is %d, want %d", now, truth)
	}
}
