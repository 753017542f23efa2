package live

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"patchwork/daemon/live/clock"
	"patchwork/daemon/live/journal"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/disk"
	"patchwork/manifest"
	"patchwork/topology"
)

func TestReadingsFromALoneNodesFirstSecondsGetTheirSamples(t *testing.T) {
	r := newRig(t)
	r.start()
	r.windows.Rests = []int64{0, 0}
	if err := r.sense(noon-3*second, 7, 0); err != nil {
		t.Fatal(err)
	}
	r.expect(map[int64]float32{noon - 3*second: 7}, r.senseEachSecond(8))
}

func TestAWakeTooShortToLearnTheTimeIsAnsweredAtTheNextStart(t *testing.T) {
	sleeps := map[string]func(*rig){"the machine stays on": func(*rig) {}, "it restarts": (*rig).reboot}
	for name, between := range sleeps {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			truth := r.senseEachSecond(2)
			r.stop()
			r.time += 30 * day
			between(r)
			r.start()
			r.run(6 * second)
			r.expect(truth)
		})
	}
}

func TestReadingsThatAStopLeavesUnansweredAreAnsweredAtTheNextStart(t *testing.T) {
	r := newRig(t)
	r.start()
	r.run(6 * second)
	r.node.stalled = true
	truth := r.senseEachSecond(2)
	truth[r.time] = 9
	if err := r.sense(0, 9, none); err != nil {
		t.Fatal(err)
	}
	r.stop()
	r.node.stalled = false
	r.start()
	r.run(6 * second)
	r.expect(truth)
}

func TestReadingsAfterAPowerCutGetTheirTrueDates(t *testing.T) {
	betterClocks := map[string]func(*rig){
		"a sink": (*rig).giveTime,
		"NTP":    func(r *rig) { r.clockError, r.synced = 0, true },
		"a neighbour": func(r *rig) {
			word := clock.Word{Time: r.time + 1, Tallies: []clock.Tally{{Time: r.time + 1, For: topology.SetOf(1)}}}
			r.onLoop(func() { r.Overhear(1, &wire.Message{Beat: &wire.Beat{Clock: wire.Marshal(word)}}) })
		},
		"a restart with the clock set": func(r *rig) {
			r.stop()
			r.clockError = 0
			r.start()
		},
	}
	for name, bring := range betterClocks {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			before := r.senseEachSecond(40)
			r.cutPower()
			r.clockError = -18 * second
			r.start()
			// One reading is stamped by a sensor with a true clock, and one by this device.
			r.run(20 * second)
			during := r.senseEachSecond(2*replayBatch + 30)
			during[noon+45*second], during[r.time] = -1, -2
			_, _ = r.sense(noon+45*second, -1, 0), r.sense(r.time+r.clockError, -2, 0)
			if windows, _ := r.undated(); windows < 2*replayBatch+30 || !r.warns(wire.WarnUndated) {
				t.Fatalf("%d undated windows were played", windows)
			}

			bring(r)
			r.run(6 * second)
			r.expect(before, during, r.senseEachSecond(3))
			released, last := r.journal.Waiting()
			if _, receipts := r.undated(); receipts != 1 || released != last || r.warns(wire.WarnUndated) {
				t.Errorf("%d receipts were played, and %d readings still wait", receipts, last-released)
			}
		})
	}
}

func TestAHeldValueFillsTheWindowsThatAreDatedLater(t *testing.T) {
	r := newRig(t)
	r.kit.Manifest.Live.HoldMS, r.clockError = 400*second, unset
	r.start()
	r.run(10*second + 500)
	truth := map[int64]float32{}
	for i := range int64(401) {
		truth[noon+(10+i)*second] = 5
	}
	_ = r.sense(0, 5, 0)
	r.run(300 * second)
	r.giveTime()
	r.run(200 * second)
	r.expect(truth)
}

func TestAFastSensorDoesNotFillTheBacklog(t *testing.T) {
	r := newRig(t)
	r.clockError = unset
	r.start()
	r.run(6 * second)
	for range 20 {
		for range 50 {
			_, _ = r.sense(0, 1, none), r.sense(0, none, 2)
		}
		r.run(100)
	}
	r.run(second)
	if _, kept := r.journal.Waiting(); kept != 2*(2*keptValues+1) {
		t.Errorf("two seconds left %d readings", kept)
	}
}

func TestAnUndatedStartThatARebootEndsKeepsItsUndatedAnswers(t *testing.T) {
	r := newRig(t)
	r.clockError = unset
	r.start()
	r.senseEachSecond(10)
	r.cutPower()
	r.start()
	later := r.senseEachSecond(10)
	r.giveTime()
	r.expect(later)
	if _, receipts := r.undated(); receipts != 1 || r.tally.bad != 10 || !r.warns(wire.WarnBadReading) {
		t.Errorf("%d receipts were played, and %d readings counted as undatable", receipts, r.tally.bad)
	}
}

func TestNeighboursCarryTheCountAcrossAReboot(t *testing.T) {
	r := newRig(t)
	r.clockError = unset
	r.start()
	before := r.senseEachSecond(10)
	count := r.now
	r.cutPower()
	r.time += 60 * second
	r.start()
	word := wire.Marshal(clock.Word{Time: count + 60*second + 1})
	r.onLoop(func() { r.Overhear(1, &wire.Message{Beat: &wire.Beat{Clock: word}}) })
	after := r.senseEachSecond(3)
	r.giveTime()
	r.expect(before, after)
}

func TestAReadingAfterASuspendIsFiledUnderTheTimeOfWaking(t *testing.T) {
	r := newRig(t)
	r.start()
	before := r.senseEachSecond(8)
	r.time += day // No tick passes.
	_ = r.sense(0, -1, 0)
	r.expect(before, map[int64]float32{r.time: -1})
}

func TestANodeAtRestNeedsNoTicksAndNoHeartbeats(t *testing.T) {
	r := newRig(t)
	r.start()
	r.senseEachSecond(8)
	r.run(3 * second)
	beats := r.node.beats
	r.run(3600 * second)
	if !r.Resting() || beats == 0 || r.node.beats != beats {
		t.Errorf("resting: %v, with %d heartbeats and then %d", r.Resting(), beats, r.node.beats-beats)
	}
}

func TestAWindowStaysOpenUntilItsLatentsCanHaveCrossed(t *testing.T) {
	r := newRig(t)
	r.node.crossing = 4 * gossip.Second
	r.start()
	r.windows.Rests = []int64{0, 0}
	r.run(10 * second)
	_ = r.sense(0, 1, 2)
	r.run((1+4*closingCrossings)*second + 900)
	open := !r.Resting()
	r.run(100)
	if !open || !r.Resting() {
		t.Errorf("open just before the wait ends: %v; and after it: %v", open, !r.Resting())
	}
}

func TestAHistoryIsSlowedWhileItsSamplesWait(t *testing.T) {
	r := newRig(t)
	r.start()
	r.run(6 * second)
	r.node.stalled = true
	for i := range int64(busySamples + 2) {
		if r.wake.busyAt != 0 {
			t.Fatalf("slowed down after %d samples", i)
		}
		_ = r.sense(r.time-(busySamples+1-i)*second, 1, 2)
	}
	if r.wake.busyAt == 0 {
		t.Error("the sensor ran ahead of the answers")
	}
}

func TestAnswersArePublishedInOrderOfTime(t *testing.T) {
	a, island, oldest := answers{open: map[int64]*pending{}}, topology.Full(2), int64(0)
	step := func(sample int64, heard topology.Set, want ...int64) {
		t.Helper()
		record := &wire.Record{Span: spanOf(sample), Answers: wire.Answers{Heard: []topology.Set{heard}}}
		for slot := range heard.All() {
			record.Parcels = append(record.Parcels, wire.Parcel{Slot: slot})
		}
		a.track(sample).record = record
		var got []int64
		for _, due := range a.due(island, func(sample int64) bool { return sample < oldest }) {
			got = append(got, due.Span.First)
		}
		if !slices.Equal(got, want) {
			t.Errorf("after an answer to %d: published %v, want %v", sample, got, want)
		}
	}
	one := topology.SetOf(0)
	step(1, one)
	step(2, island, 1, 2)
	step(1, island)
	oldest = 4
	step(3, one, 3)
	step(3, one)
	step(3, island, 3)
}

func TestAReadingIsPlacedByTheMeshTimeWhicheverClockStampedIt(t *testing.T) {
	const minute = 60 * second
	for _, c := range []struct {
		clockError, stamp, want int64
		advice                  string
	}{
		{stamp: -minute, want: -minute},
		{stamp: -45 * minute, advice: "late_ms"},
		{stamp: -60 * minute, advice: "zone"},
		{stamp: minute, advice: "zone"},
		{clockError: day, stamp: -minute, want: -minute},      // by a sensor with a true clock
		{clockError: day, stamp: day - minute, want: -minute}, // by this device
		{clockError: -minute, stamp: -minute},
		{clockError: day, stamp: day / 2, advice: "clock"},
	} {
		a := journal.Arrival{System: noon + c.clockError, Stamp: noon + c.stamp}
		at, err := place(a, noon, &manifest.Live{WindowMS: second, LateMS: 10 * minute})
		placed := c.advice == "" && err == nil && at == noon+c.want
		refused := c.advice != "" && err != nil && strings.Contains(err.Error(), c.advice)
		if !placed && !refused {
			t.Errorf("%+v gave %d and %v", c, at-noon, err)
		}
	}
}

func TestTheFilesOfTheFirstFormatStillOpen(t *testing.T) {
	const last = 1_799_091_028_000
	r := newRig(t)
	for _, name := range []string{"readings.db", markFile} {
		packed, err := os.Open(filepath.Join("testdata", "format1", name+".gz"))
		if err != nil {
			t.Fatal(err)
		}
		unpacked, err := gzip.NewReader(packed)
		if err == nil {
			err = disk.Write(filepath.Join(r.dir, name), unpacked)
		}
		_ = packed.Close()
		if err != nil {
			t.Fatal(err)
		}
	}
	r.node.played[last-second], r.node.played[last] = []float32{1, 2}, []float32{3, 4}
	r.time = last + 30*second
	r.reboot()
	r.start()
	if mark := r.marks.last; mark.Dated < last || mark.Dated > last+10*second {
		t.Errorf("the mark is %+v", mark)
	}
	r.expect(map[int64]float32{last - second: 1, last: 3}, r.senseEachSecond(8))
}
