package clock

import (
	"math"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

func TestWrongClocksAreOutvotedAndNeverUsed(t *testing.T) {
	for name, errors := range map[string][]int64{
		"1970":                 {0, unset, 0},
		"a day ahead":          {day, 0, 0},
		"a day behind":         {0, -day, 0},
		"ten seconds ahead":    {0, 0, 10 * second},
		"two wrong, together":  {day, day + 9*second, 0, 0, 0},
		"one right among 1970": {unset, 0, unset},
	} {
		t.Run(name, func(t *testing.T) {
			f := newField(t, "line", errors...)
			for range 100 {
				f.run(step)
				for slot := range errors {
					if now := f.time(slot); wire.Dated(now) && !near(now, f.now, 20) {
						t.Fatalf("slot %d went by a time %d ms off", slot, now-f.now)
					}
				}
			}
			f.agreeOn(f.now)
			f.staysQuiet()
		})
	}
}

func TestSoundClocksNeverErrOnSlowLinks(t *testing.T) {
	for seed := range uint64(20) {
		f := newField(t, "grid", make([]int64, 9)...)
		f.crossing = 6 * second
		f.slowDown(seed, 6*second)
		for range 600 {
			f.run(step)
			for slot := range f.devices {
				if now := f.time(slot); now != 0 && now != f.now {
					t.Fatalf("seed %d: slot %d went by a time %d ms off", seed, slot, now-f.now)
				}
			}
		}
		f.agreeOn(f.now)
		f.staysQuiet()
	}
}

func TestSoundClocksRecoverFromWordsThatCameLaterThanExpected(t *testing.T) {
	recoveries := map[string]func(*field){
		"the links are measured": func(f *field) { f.crossing = 6 * second },
		"the queues drain":       func(f *field) { f.delay = func() int64 { return 500 } },
	}
	for name, recovery := range recoveries {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				f := newField(t, "grid", make([]int64, 9)...)
				f.slowDown(seed, 6*second)
				f.run(15 * second)
				recovery(f)
				f.run(40 * second)
				f.agreeOn(f.now)
				f.staysQuiet()
			}
		})
	}
}

func TestAWordIsSmall(t *testing.T) {
	f := newField(t, "grid", make([]int64, 9)...)
	f.run(10 * second)
	if size := len(wire.Marshal(f.devices[0].Say())); size > 36 || f.words > 8*24 {
		t.Errorf("a word has %d bytes, and nine nodes sent %d", size, f.words)
	}
}

func TestAJumpMovesOneVote(t *testing.T) {
	for _, jump := range []int64{day, -day, unset} {
		f := newField(t, "line", 0, 0)
		f.run(5 * second)
		f.devices[0].error = jump
		for range 50 {
			f.run(step)
			f.agreeOn(f.now)
		}
		f.staysQuiet()
	}
}

func TestTheMeshFollowsWhenMostClocksAreSet(t *testing.T) {
	for _, e := range []int64{day, -day, 18 * second, -18 * second} {
		f := newField(t, "complete", e, e, e)
		f.run(5 * second)
		f.agreeOn(f.now + e)
		f.devices[0].error, f.devices[1].error = 0, 0
		f.run(5 * second)
		f.agreeOn(f.now)
	}
}

func TestOneClockThatNTPKeepsCorrectsTheDriftOfTheRest(t *testing.T) {
	f := newField(t, "line", -18*second, -18*second, -18*second, -18*second)
	f.run(10 * second)
	f.devices[3].error, f.devices[3].synced = 0, true
	f.run(5 * second)
	f.agreeOn(f.now)
	f.staysQuiet()
}

func TestIslandsThatDriftedApartMerge(t *testing.T) {
	f := newField(t, "line", 0, 0, 0, 20*second, 20*second)
	f.cut[[2]int{2, 3}], f.air = true, nil
	f.send(3, 4)
	f.run(minute)
	f.heal()
	f.run(5 * second)
	f.agreeOn(f.now)
}

func TestTwoClocksThatDisagreeDateNothing(t *testing.T) {
	f := newField(t, "line", 0, day)
	f.run(10 * second)
	f.areUndated()
	f.staysQuiet()
}

func TestASoundClockIsBelievedAloneAfterASleepOfAnyLength(t *testing.T) {
	f := newField(t, "line", 0, 0)
	f.run(10 * second)
	f.cut = f.allLinks()
	for _, sleep := range []int64{minute, day, 400 * day} {
		f.now += sleep
		f.boot(0, device{})
		f.run(10 * second)
		if f.time(0) != f.now {
			t.Errorf("after %d ms asleep the time is %d ms off", sleep, f.time(0)-f.now)
		}
	}
}

func TestANewDeviceWithNoBatteryWaitsForASecondClock(t *testing.T) {
	f := newField(t, "line", 0, 0)
	f.cut = f.allLinks()
	for slot := range f.devices {
		f.devices[slot] = nil
		f.boot(slot, device{noBattery: true})
	}
	f.run(10 * second)
	if !wire.Undated(f.time(0)) {
		t.Errorf("alone, the time is %d", f.time(0))
	}
	f.heal()
	f.run(second)
	f.agreeOn(f.now)
}

func TestClocksThatAPowerCutLeftBehindWaitForABetterOne(t *testing.T) {
	cuts := map[string]func(*field){
		"behind the mark":      func(f *field) { f.powerCut(0, device{error: -18 * second}) },
		"restored from a file": func(f *field) { f.powerCut(day, device{error: 20*second - day, noBattery: true}) },
		"never set":            func(f *field) { f.powerCut(minute, device{error: unset}) },
		"restored twice": func(f *field) {
			f.powerCut(day, device{error: -day, noBattery: true})
			f.now += day
			f.run(step)
			f.powerCut(day, device{error: -2 * day, noBattery: true})
		},
	}
	betterClocks := map[string]func(*field){
		"NTP":         func(f *field) { f.devices[3].error, f.devices[3].synced = 0, true },
		"a sink":      func(f *field) { f.devices[3].Give(wire.Time{UnixMS: f.now}) },
		"a neighbour": func(f *field) { f.devices[3] = nil; f.boot(3, device{}) },
	}
	for cutName, cut := range cuts {
		for name, bring := range betterClocks {
			t.Run(cutName+", then "+name, func(t *testing.T) {
				f := newField(t, "line", 0, 0, 0, 0)
				f.run(10 * second)
				cut(f)
				f.run(minute)
				f.areUndated()
				bring(f)
				f.run(10 * second)
				f.agreeOn(f.now)
				f.staysQuiet()
			})
		}
	}
}

func TestWhichClocksAreDoubted(t *testing.T) {
	mark := Mark{Dated: noon, System: noon, Boot: 1, Uptime: day, Recorded: noon + minute}
	for name, c := range map[string]struct {
		now    Machine
		doubts bool
	}{
		"the daemon restarts":       {Machine{Boot: 1, Uptime: 2 * day, System: noon + day}, false},
		"set back meanwhile":        {Machine{Boot: 1, Uptime: 2 * day, System: noon + day - 18*second}, true},
		"a quick reboot":            {Machine{Boot: 2, Uptime: minute, System: noon + 2*minute, Battery: true}, false},
		"the same with no battery":  {Machine{Boot: 2, Uptime: minute, System: noon + 2*minute}, true},
		"booted before a reading":   {Machine{Boot: 2, Uptime: minute, System: noon + 102*second, Battery: true}, true},
		"set at boot after a sleep": {Machine{Boot: 2, Uptime: minute, System: noon + day}, false},
		"moved to another machine":  {Machine{Boot: 2, Uptime: 9 * day, System: noon + 2*minute}, false},
	} {
		if got := mark.doubts(c.now); got != c.doubts {
			t.Errorf("%s: doubted is %v", name, got)
		}
	}
}

func TestNothingDatesAMeshToBeforeItsMark(t *testing.T) {
	f := newField(t, "line", 0, 0, 0)
	f.run(10 * second)
	f.powerCut(minute, device{error: unset})
	f.run(10 * second)
	f.devices[0].Give(wire.Time{UnixMS: noon - day})
	f.devices[2] = nil
	f.boot(2, device{error: -day})
	f.run(10 * second)
	if !wire.Undated(f.time(0)) || !wire.Undated(f.time(1)) {
		t.Errorf("the times are %d and %d", f.time(0), f.time(1))
	}
}

func TestRebootsWithNoClockNeverRepeatASample(t *testing.T) {
	f := newField(t, "line", unset, unset, unset, unset)
	last := int64(0)
	for range 3 {
		f.run(10 * second)
		f.areUndated()
		if f.time(0) <= last {
			t.Fatalf("the time is %d, after %d", f.time(0), last)
		}
		f.run(minute)
		last = f.time(0)
		f.powerCut(0, device{error: unset})
	}
}

func TestUndatedIslandsShareNoSample(t *testing.T) {
	f := newField(t, "line", unset, unset, unset, unset)
	f.cut[[2]int{1, 2}] = true
	f.run(10 * second)
	if wire.Era(f.time(0)) == wire.Era(f.time(3)) {
		t.Errorf("the islands count from %d and %d", f.time(0), f.time(3))
	}
	later := max(f.time(0), f.time(3))
	f.heal()
	f.run(4 * second)
	f.agreeOn(later + 4*second)
}

func TestASinkOverrulesADatedMeshOnlyIfItInsists(t *testing.T) {
	for _, e := range []int64{day, -day, 18 * second} {
		f := newField(t, "line", e, e, e, e)
		f.run(10 * second)
		f.devices[0].Give(wire.Time{UnixMS: f.now})
		f.run(2 * second)
		f.agreeOn(f.now + e)
		f.insist(0, f.now)
		f.run(2 * second)
		f.agreeOn(f.now)
		f.staysQuiet()

		f.now += day
		f.run(step)
		f.boot(3, device{error: e})
		f.run(10 * second)
		f.agreeOn(f.now)
		f.devices[1].Give(wire.Time{UnixMS: f.now - 5*second}) // Drift is corrected unasked.
		f.run(2 * second)
		f.agreeOn(f.now - 5*second)
	}
}

func TestAWordThatWasHeldUpChangesNothing(t *testing.T) {
	f := newField(t, "line", 0, 0, 0)
	f.run(5 * second)
	late := f.devices[1].Say()
	f.run(30 * second)
	f.devices[0].Hear(1, late)
	f.run(second)
	f.agreeOn(f.now)
}

func TestOneMemberMovesTheTimeByNoMoreThanTheLeeway(t *testing.T) {
	everyone := topology.Full(5)
	votesFor := func(time int64) Word {
		return Word{Time: time, Tallies: []Tally{{Time: time, For: everyone, Synced: everyone}}}
	}
	lies := map[string]func(f *field, round int64, old wire.Time) Word{
		"everybody's votes": func(f *field, _ int64, _ wire.Time) Word { return votesFor(f.now + day) },
		"small steps":       func(f *field, round int64, _ wire.Time) Word { return votesFor(f.now + 1900*round) },
		"an undated count":  func(*field, int64, wire.Time) Word { return Word{Time: wire.FirstUndated + day} },
		"a sink, in steps": func(f *field, round int64, _ wire.Time) Word {
			return Word{Time: f.now - 1900*round, Gift: Gift{Serial: uint32(round), Insisted: true}}
		},
		"an order of its own": func(f *field, _ int64, _ wire.Time) Word {
			order := wire.Time{UnixMS: f.now + day, Insist: true, Was: f.now}
			return Word{Time: order.UnixMS, Gift: Gift{Serial: 9, Insisted: true}, Order: &order}
		},
		"an old order": func(_ *field, _ int64, old wire.Time) Word {
			return Word{Time: old.UnixMS, Gift: Gift{Serial: 9, Insisted: true}, Order: &old}
		},
		"an old order with a new time": func(f *field, _ int64, old wire.Time) Word {
			return Word{Time: f.now + day, Gift: Gift{Serial: 9, Insisted: true}, Order: &old}
		},
	}
	for name, lie := range lies {
		t.Run(name, func(t *testing.T) {
			f := newField(t, "complete", 0, 0, 0, unset, 0)
			old := wire.Time{UnixMS: noon - day, Insist: true, Was: noon - day, Signature: genuine}
			f.run(10 * second)
			const liar = 4
			for slot := range liar {
				f.cut[[2]int{slot, liar}] = true
			}
			for round := range int64(300) {
				for slot := range liar {
					f.devices[slot].Hear(liar, lie(f, round+1, old))
					f.run(step)
				}
			}
			for slot := range liar {
				if off := f.time(slot) - f.now; !near(off, 0, baseLeeway+wire.ClockTolerance) {
					t.Errorf("slot %d was moved by %d ms", slot, off)
				}
			}
		})
	}
}

func TestANeighbourThatCannotBeJoinedIsNamed(t *testing.T) {
	f := newField(t, "line", 0, 0, day, day)
	f.cut[[2]int{1, 2}], f.air = true, nil
	f.run(10 * second)
	f.heal()
	f.run(10 * second)
	if got := f.devices[1].Dissenters(); !got.Equal(topology.SetOf(2)) {
		t.Errorf("the dissenters are %v", got)
	}
	f.insist(2, f.now)
	f.run(5 * second)
	f.agreeOn(f.now)
}

func TestASinkOutbidsAGarbageSerial(t *testing.T) {
	f := newField(t, "line", unset, unset)
	garbage := Word{Time: wire.FirstUndated / 2, Gift: Gift{Serial: math.MaxUint32, Insisted: true}}
	f.devices[0].Hear(1, garbage)
	f.insist(0, f.now)
	f.devices[0].Hear(1, garbage)
	f.run(second)
	f.agreeOn(f.now)
}

func FuzzHear(f *testing.F) {
	f.Add(wire.Marshal(Word{Time: wire.FirstUndated + 1, Tallies: []Tally{{Time: noon, For: topology.SetOf(1, 900)}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		word, _ := wire.Unmarshal[Word](data)
		config := Config{Slots: 4, Members: topology.Full(4), Authentic: func(wire.Time) bool { return false }}
		c := New(config, Mark{}, Machine{Boot: 1, System: noon})
		c.Hear(1, word)
		c.Tick(Machine{Boot: 1, Uptime: minListen, System: noon + minListen}, 0)
		if now := c.Now(); !(wire.Span{First: now, Count: 1}).Valid() || !wire.Live(now) {
			t.Errorf("the time is %d", now)
		}
	})
}
