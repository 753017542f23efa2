package relay_test

import (
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

func TestAnUntrainedNodeDoesNotGuess(t *testing.T) {
	m := newGrid(t, 4)
	if answers := m.answers(0, m.play()); answers.Model != (wire.Hash{}) || len(answers.Outputs) > 0 {
		t.Errorf("got %+v", answers)
	}
	m.next = firstTest
	m.train().expectWhole()
}

func TestOnASoundMeshEachLatentReachesEachNodeExactlyOnce(t *testing.T) {
	for _, kind := range []string{"grid", "complete", "ring", "geometric", "preferential"} {
		m := newMesh(t, kind, 9, 1).train()
		var copies [9][9]int
		m.watch(func(_, to int, message *wire.Message) {
			if message.Latents != nil {
				for _, parcel := range message.Latents.Parcels {
					copies[parcel.Slot][to]++
				}
			}
		})
		m.expectWhole()
		m.wait(10 * second)
		for source := range copies {
			want := slices.Repeat([]int{1}, 9)
			want[source] = 0
			if !slices.Equal(copies[source][:], want) {
				t.Errorf("%s: the nodes got %v copies of the latents of node %d", kind, copies[source], source)
			}
		}
	}
}

func TestLatentsCrossOneWayLinks(t *testing.T) {
	for _, noticed := range []int{0, 10 * second} {
		m := newMesh(t, "ring", 6, 1).train()
		m.Cut = func(from, to int) bool { return to != (from+1)%6 }
		m.wait(noticed)
		span := m.play()
		m.await("the latents have gone round", func() bool { return m.heard(span, m.all(), m.all()) })
		m.expect(span, m.all(), m.all())
	}
}

func TestALateLatentRevisesTheAnswer(t *testing.T) {
	m := newGrid(t, 6).train()
	m.Frozen.Add(5)
	span := m.play()
	m.expect(span, m.running(), m.running())
	m.wait(60 * second)

	m.Frozen = nil
	m.Nodes[5].Play(gossip.Play{Span: span, Readings: readings(5, span.First, span.Count)})
	m.await("all have heard all", func() bool { return m.heard(span, m.all(), m.all()) })
	m.expect(span, m.all(), m.all())
}

func TestAGridShrinksToALineAndThenToTwoIslands(t *testing.T) {
	m := newGrid(t, 9).train()
	m.Crash(3)
	m.Crash(4) // leaves 0 1 2 5 8 7 6
	m.expectWhole()
	m.train().expectWhole()

	m.Crash(5)
	top, bottom := topology.SetOf(0, 1, 2), topology.SetOf(6, 7, 8)
	span := m.play()
	m.expect(span, top, top)
	m.expect(span, bottom, bottom)

	m.wait(10 * second)
	m.watch(func(from, to int, message *wire.Message) {
		if message.Latents != nil || message.Hello != nil || len(message.Offers) > 0 {
			t.Errorf("with nothing new to say, node %d sent node %d %+v", from, to, message)
		}
	})
	m.wait(30 * second)
}

func TestASilentNeighbourIsNoticedWithinFiveSecondsOfASampleAndThenCostsNothing(t *testing.T) {
	for _, count := range []int{1, 200} {
		m := newGrid(t, 9).train()
		m.wait(60 * second)
		m.Crash(4)
		span := m.sense(count)
		repaired := m.await("the living have heard each other", func() bool {
			return m.heard(span, m.running(), m.running())
		})
		noticed := repaired + m.await("all know", func() bool {
			return every(m.running(), func(slot int) bool { return !m.Nodes[slot].Island().Has(4) })
		})
		if repaired > 2*second || noticed > 5*second {
			t.Errorf("%d samples were answered after %d ticks, and the death noticed after %d",
				count, repaired, noticed)
		}

		m.wait(second)
		span = m.sense(count)
		m.Settle()
		if !m.heard(span, m.running(), m.running()) {
			t.Errorf("the next %d samples waited for the dead", count)
		}
		m.order(0)
		trained := func() bool { return m.agreed(m.running()) && m.progress(0).Run == 2 }
		if took := m.await("the rest are trained", trained); took > 0 {
			t.Errorf("training waited %d ticks", took)
		}
	}
}

func TestARestartedNodeContributesAtOnce(t *testing.T) {
	m := newGrid(t, 6).train()
	m.Crash(4)
	m.wait(10 * second)
	m.Start(4)
	span := m.begin(200, nil)
	if took := m.await("all have heard all", func() bool { return m.heard(span, m.all(), m.all()) }); took > second {
		t.Errorf("it took %d ticks", took)
	}
}

// The shortest outage outlasts the repairs, and yet ends before anybody counts as dead.
func TestRecentSamplesAreCompletedAfterAPartitionOfAnyLength(t *testing.T) {
	for _, outage := range []int{2 * second, 5 * second, 300 * second} {
		m := newGrid(t, 6).train()
		m.split(topology.SetOf(0, 3))
		spans := []wire.Span{m.begin(200, nil), m.begin(200, nil), m.begin(200, nil)}
		m.wait(outage)
		m.split(nil)
		took := m.await("all have heard all", func() bool {
			return !slices.ContainsFunc(spans, func(span wire.Span) bool { return !m.heard(span, m.all(), m.all()) })
		})
		m.expect(spans[0], m.all(), m.all())
		if took > 5*second {
			t.Errorf("an outage of %d ticks took %d to mend", outage, took)
		}
	}
}

func TestABrokenSensorCountsAsMissingUntilItIsMended(t *testing.T) {
	for code, value := range map[string]func(i int) float32{
		wire.WarnStuck:      func(int) float32 { return 0.5 },
		wire.WarnOutOfRange: func(i int) float32 { return 1e9 * float32(1+i) },
	} {
		m := newGrid(t, 6).train()
		span := m.begin(200, func(slot int, r learner.Readings) {
			for i := range r.Values {
				if slot == 5 {
					r.Values[i] = value(i)
				}
			}
		})
		m.settle(span)
		m.expect(span, m.all(), topology.SetOf(0, 1, 2, 3, 4))
		m.await("a far node has the warning "+code, func() bool {
			warnings := m.Nodes[0].Reports()[4].Health.Warnings
			return len(warnings) == 1 && warnings[0].Code == code
		})

		m.expectWhole()
		if m.warns(5, code) {
			t.Errorf("%s outlived its cause", code)
		}
	}
}

func TestWhenMostSensorsShiftTogetherTheMeshAnswersAndWarnsOfDrift(t *testing.T) {
	m := newGrid(t, 6).train()
	span := m.begin(20, func(slot int, r learner.Readings) {
		for i := range r.Values {
			if slot > 0 {
				r.Values[i] += 1e5
			}
		}
	})
	m.settle(span)
	allWarn := every(m.all(), func(slot int) bool { return m.warns(slot, wire.WarnDrift) })
	if !m.heard(span, m.all(), m.all()) || !allWarn {
		t.Errorf("node 0 heard %v and warns of %v", m.answers(0, span).HeardAt(0), m.progress(0).Warnings)
	}
	m.expectWhole()
	if m.warns(0, wire.WarnDrift) {
		t.Error("the warning outlived its cause")
	}
}

func TestCatchingUpCrossesANodeThatHadNothing(t *testing.T) {
	m := newMesh(t, "complete", 4, 1).train()
	near := topology.SetOf(0, 1)
	m.Crash(2)
	m.Crash(3)
	span := m.sense(1)
	m.wait(10 * second)

	// The others come back as a line.
	m.Cut = func(from, to int) bool { return from-to != 1 && to-from != 1 }
	m.Start(2)
	m.Start(3)
	m.await("all have caught up", func() bool { return m.heard(span, m.all(), near) })
}
