package relay_test

import (
	"fmt"
	"slices"
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

func TestAllEndWithOneHeadInAnyWeather(t *testing.T) {
	for name, weather := range map[string]memnet.Weather{
		"calm":       {},
		"loss":       {Drop: 0.3},
		"reordering": {Delay: 8, JobTime: 5},
		"duplicates": {Duplicate: 0.5, Delay: 2},
		"storm":      {Drop: 0.2, Duplicate: 0.2, Delay: 8, JobTime: 5},
	} {
		for _, kind := range []string{"grid", "ring", "complete"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				m := newMesh(t, kind, 6, 1)
				m.Weather = weather
				span := m.train().play()
				m.await("all have heard all", func() bool { return m.heard(span, m.all(), m.all()) })
				m.expect(span, m.all(), m.all())
			})
		}
	}
}

func TestShuffledDelaysGiveIdenticalBits(t *testing.T) {
	for _, kind := range []string{"grid", "ring"} {
		calm := newMesh(t, kind, 9, 0).train()
		want := calm.answers(0, calm.play())
		for seed := range uint64(6) {
			m := newMesh(t, kind, 9, seed)
			m.Weather = memnet.Weather{Delay: int(seed), JobTime: 12 - 2*int(seed), Duplicate: 0.1}
			m.train().wait(10 * second)
			span := m.play()
			for slot := range m.Nodes {
				if got := m.answers(slot, span); got.Model != want.Model || !slices.Equal(got.Outputs, want.Outputs) {
					t.Fatalf("%s, seed %d: node %d answered with head %s, and with %s under no delay",
						kind, seed, slot, got.Model, want.Model)
				}
			}
		}
	}
}

func TestAnItemCrossesIntoEachNodeOnce(t *testing.T) {
	m := newGrid(t, 9)
	chunks := map[string]int{}
	m.watch(func(_, to int, message *wire.Message) {
		if c := message.Chunk; c != nil && len(c.Data) > 0 {
			chunks[fmt.Sprintf("byte %d of %s reached node %d", c.Offset, c.Body, to)]++
		}
	})
	m.train()
	for chunk, times := range chunks {
		if times != 1 {
			t.Errorf("%s %d times", chunk, times)
		}
	}
}

func TestItemsAreFetchedEvenlyAndTheCrewIsSpared(t *testing.T) {
	m := newMesh(t, "complete", 9, 1).train()
	crew := m.progress(0).Trainers
	late := slots(m.all().Minus(crew))[0]
	m.Wipe(late)
	m.Start(late)
	served := map[int]int{}
	m.watch(func(from, _ int, message *wire.Message) {
		if c := message.Chunk; c != nil && c.Offset == 0 && m.Nodes[late].Held(wire.KindOrder, 0) != nil {
			served[from]++
		}
	})
	m.converge(m.all(), 1)
	for slot, items := range served {
		// A few fetches start before the order has come and named the crew.
		if items > 3 || (crew.Has(slot) && items > 1) {
			t.Errorf("with the crew %v, the nodes served %v items", crew, served)
		}
	}
}

func TestTrainingSurvivesADeathAtEveryStage(t *testing.T) {
	for _, stage := range []struct {
		phase wire.Phase
		done  float64
	}{{wire.Fitting, 0}, {wire.Gathering, 0.5}, {wire.Waiting, 0}, {wire.Training, 0}, {wire.Training,
		0.5}, {wire.Training, 1}} {
		t.Run(fmt.Sprint(stage.phase, stage.done), func(t *testing.T) {
			m := newGrid(t, 6)
			m.Weather = memnet.Weather{Delay: 1, JobTime: 4}
			run := m.order(0)
			m.await("the order has left the node",
				func() bool { return m.Nodes[1].Status().Ordered == run && m.Nodes[3].Status().Ordered == run })
			victim := m.reach(stage.phase, stage.done)
			m.Crash(victim)
			m.converge(m.running(), run)
			m.expectWhole()

			m.Start(victim)
			m.converge(m.all(), run)
			m.expectWhole()
		})
	}
}

func TestAnotherCrewTakesOverWhenTheWholeCrewDies(t *testing.T) {
	m := newMesh(t, "complete", 9, 1)
	m.JobTime = 4
	run := m.order(0)
	m.reach(wire.Training, 0.5)
	crew := m.crew()
	for slot := range crew.All() {
		m.Crash(slot)
	}
	head := m.converge(m.running(), run)
	if crew.Len() != 4 || head.Trainers.Intersect(crew).Len() > 0 || !head.Covers.Equal(m.all()) {
		t.Errorf("%v died, and %v trained a head that covers %v", slots(crew), slots(head.Trainers), slots(head.Covers))
	}
	m.expectWhole()
}

func TestTrainingResumesAfterAPowerCutToAll(t *testing.T) {
	m := newGrid(t, 6)
	m.JobTime = 4
	run := m.order(0)
	m.reach(wire.Training, 0.5)
	for slot := range m.Nodes {
		m.Crash(slot)
		m.Start(slot)
	}
	m.converge(m.all(), run)
	m.expectWhole()
}

func TestALateJoinerIsFoldedIn(t *testing.T) {
	m := newGrid(t, 6)
	m.Crash(5)
	if covers := m.train().progress(0).Covers; covers.Has(5) {
		t.Fatalf("the first head covers %v", slots(covers))
	}
	m.Start(5)
	if head := m.converge(m.all(), 1); head.Run != 2 {
		t.Errorf("folding one node in took %d runs", head.Run-1)
	}
	m.expectWhole()
}

func TestIslandsTrainApartAndConvergeWhenTheyMeet(t *testing.T) {
	m := newGrid(t, 9)
	top, rest := topology.SetOf(0, 1, 2), topology.SetOf(3, 4, 5, 6, 7, 8)
	m.split(top)
	m.order(0)
	m.order(8)
	m.converge(top, 1)
	larger := m.converge(rest, 1)
	span := m.play()
	m.expect(span, top, top)
	m.expect(span, rest, rest)

	m.split(nil)
	m.converge(m.all(), 2)
	if model, _ := relay.Installed(m.Nodes[0]); model.Parent != larger.Model {
		t.Errorf("the joint head descends from %s, want the larger island's %s", model.Parent, larger.Model)
	}
	m.await("the joint head has answered what the islands saw apart",
		func() bool { return m.heard(span, m.all(), m.all()) })
	m.expect(span, m.all(), m.all())
	m.expectWhole()
}

func TestACrewSplitInMidRunEndsWithOneHead(t *testing.T) {
	m := newGrid(t, 6)
	m.JobTime = 4
	run := m.order(0)
	alone := topology.SetOf(m.reach(wire.Training, 0.3))
	m.split(alone)
	m.converge(alone, run)
	m.converge(m.all().Minus(alone), run)
	m.split(nil)
	m.converge(m.all(), run)
	m.expectWhole()
}

func TestALoneNodeLearnsAndPredicts(t *testing.T) {
	m := newGrid(t, 4)
	for slot := range 3 {
		m.Crash(slot)
	}
	m.train().expectWhole()
}

func TestTheMeshAnswersWithItsOldHeadWhileANewOneTrains(t *testing.T) {
	m := newGrid(t, 6).train()
	old := m.progress(0).Model
	m.JobTime = 2 * second
	run := m.order(0)
	for _, phase := range []wire.Phase{wire.Fitting, wire.Training} {
		m.reach(phase, 0)
		span := m.begin(200, nil)
		if took := m.settle(span); took > 0 || m.answers(0, span).Model != old {
			t.Errorf("while %s, head %s answered after %d ticks, want %s at once",
				phase, m.answers(0, span).Model, took, old)
		}
		m.expect(span, m.all(), m.all())
	}
	m.converge(m.all(), run)
}

func TestAFewNewLabelsAreLearnedThoughNoneIsHeldOut(t *testing.T) {
	for runs := 1; runs <= 4; runs++ {
		m := newGrid(t, 6)
		for range runs { // Each run leaves a parent that is harder to beat on the old rows.
			m.train()
		}
		for _, data := range m.data {
			data.novel = 8
		}
		span := m.train().begin(1, func(_ int, r learner.Readings) { copy(r.Values, novelReading) })
		m.settle(span)
		if m.answers(0, span).Outputs[0] < 0.8 {
			t.Errorf("after %d runs the new labels give %v", runs, m.answers(0, span).Outputs)
		}
	}
}

func TestADeadNodeIsNotForgotten(t *testing.T) {
	m := newGrid(t, 6).train()
	m.Crash(5)
	head := m.train().progress(0)
	m.Start(5)
	if after := m.converge(m.all(), 2); !head.Covers.Has(5) || after.Model != head.Model {
		t.Errorf("the head trained without node 5 covers %v, and its return took run %d", slots(head.Covers), after.Run)
	}
	m.expectWhole()
}

// refit trains again on four times the rows, which makes every node fit a new encoder.
func (m *mesh) refit() {
	m.t.Helper()
	before, _ := relay.Installed(m.Nodes[0])
	for _, data := range m.data {
		data.rows *= 4
	}
	if after, _ := relay.Installed(m.train().Nodes[0]); after.Encoder(0) == before.Encoder(0) {
		m.t.Fatal("the new head reads the old encoder")
	}
}

func TestOldRecordsAreRevisedByTheHeadThatCanReadThem(t *testing.T) {
	m := newGrid(t, 6).train()
	old := m.progress(0).Model
	m.split(topology.SetOf(5))
	span := m.play()
	m.Crash(5)
	m.refit()

	m.split(nil)
	m.Start(5)
	m.await("the old span is complete", func() bool { return m.heard(span, m.all(), m.all()) })
	m.expect(span, m.all(), m.all())
	if got := m.answers(0, span).Model; got != old {
		t.Errorf("head %s answered from the latents of the encoders of %s", got, old)
	}
	m.converge(m.all(), 2)
	m.expectWhole()
}

func TestSamplesPlayedAgainGetTheNewEncodersLatents(t *testing.T) {
	m := newGrid(t, 6).train()
	m.play()
	m.refit()
	m.next = firstTest
	span := m.play()
	m.expect(span, m.all(), m.all())
	if got, want := m.answers(0, span).Model, m.progress(0).Model; got != want {
		t.Errorf("head %s answered, want %s", got, want)
	}
}

func TestAWipedNodeGetsItsEncoderBack(t *testing.T) {
	m := newGrid(t, 6).train()
	head, span := m.progress(0).Model, m.play()
	m.Wipe(4)
	m.data[4].rows = 0
	m.Start(4)
	if got := m.converge(m.all(), 1).Model; got != head {
		t.Errorf("the mesh trained head %s to replace %s", got, head)
	}
	m.settle(span)
	m.expect(span, m.all(), m.all())
	m.expectWhole()
	m.train().expectWhole()
}

func TestANodeWithAFullStoreHoldsNobodyUpAndMendsItself(t *testing.T) {
	m := newGrid(t, 6)
	m.Stores[5].Full = true
	rest := m.all().Minus(topology.SetOf(5))
	run := m.order(0)
	took := m.await("the rest are trained", func() bool { return m.agreed(rest) })
	if took > 2*second || !m.warns(5, wire.WarnStore) {
		t.Errorf("the rest took %d ticks, and the node warns of %v", took, m.Nodes[5].Status().Report.Health.Warnings)
	}

	fetched := 0
	m.watch(func(_, _ int, message *wire.Message) {
		if message.Chunk != nil && message.Chunk.Offset == 0 {
			fetched++
		}
	})
	m.wait(60 * second)
	if fetched > 2*len(m.Nodes[0].Entries()) {
		t.Errorf("in a minute the node fetched %d items that it could not keep", fetched)
	}

	m.Stores[5].Full = false
	m.converge(m.all(), run)
	m.expectWhole()
	if m.warns(5, wire.WarnStore) {
		t.Error("the warning outlived its cause")
	}
}

func TestALoneNodeWhoseStoreFilledUpTriesAgain(t *testing.T) {
	m := newGrid(t, 1)
	m.JobTime = 4
	run := m.order(0)
	m.reach(wire.Training, 0.5)
	m.Stores[0].Full = true
	m.await("it cannot keep its head", func() bool { return m.warns(0, wire.WarnStore) })
	m.Stores[0].Full = false
	m.converge(m.all(), run)
}

func TestAPartnerThatSendsNoWeightsCostsOneDeadline(t *testing.T) {
	m := newGrid(t, 4)
	m.Tamper = func(from, _ int, message *wire.Message) *wire.Message {
		if from == 3 && message.Share != nil {
			return nil
		}
		return message
	}
	m.order(0)
	// A second deadline passes if a trainer waits for partners that have already taken the silent one's head.
	took := m.await("all are trained", func() bool { return m.agreed(m.all()) })
	if took < 5*second || took > 11*second {
		t.Errorf("training took %d ticks, want one deadline of %d", took, 5*second)
	}
	m.expectWhole()
}

func TestARestartedTrainerRejoinsAtItsPartnersRound(t *testing.T) {
	m := newGrid(t, 4)
	m.JobTime = 4
	run := m.order(0)
	victim := m.reach(wire.Training, 0.4)
	var rounds []int
	m.watch(func(from, _ int, message *wire.Message) {
		if from == victim && message.Share != nil {
			rounds = append(rounds, message.Share.Round)
		}
	})
	m.Crash(victim)
	m.Start(victim)
	m.converge(m.all(), run)
	rounds = slices.Compact(rounds)
	if len(rounds) < 3 || rounds[1] < 3 {
		t.Errorf("after its restart the node trained rounds %v, want a leap to where the others were", rounds)
	}
	m.expectWhole()
}

// In a large mesh a table is kept only by its owner's neighbours and on the way to the crew.
func TestALargeMeshTrainsThroughLossAndDeathsAndForgetsNobody(t *testing.T) {
	m := newGrid(t, 36)
	m.Weather = memnet.Weather{Drop: 0.05, JobTime: 2}
	run := m.order(0)
	victim := m.reach(wire.Training, 0.3)
	m.Crash(victim)
	m.Wipe(7)
	m.data[7].rows = 0
	m.converge(m.running(), run)
	m.train()

	m.Weather = memnet.Weather{}
	m.Start(victim)
	m.Start(7)
	m.converge(m.all(), run)
	m.wait(second)
	m.expectWhole()
}

// Nodes that started at different times report at different times, so in a mesh
// of some size the reports never rest.
func TestALostOfferIsRepeatedWhileReportsKeepChanging(t *testing.T) {
	m := newGrid(t, 16)
	for slot := range m.Nodes {
		m.Crash(slot)
		m.Start(slot)
		m.wait(7)
	}
	m.Tamper = func(_, _ int, message *wire.Message) *wire.Message {
		if len(message.Offers) > 0 {
			return nil
		}
		return message
	}
	run := m.order(0)
	m.Settle()
	m.Tamper = nil
	flicker := 0
	took := m.await("the order gets out", func() bool {
		flicker++
		m.Nodes[15].SetHealth(wire.Health{Warnings: []wire.Warning{{Code: fmt.Sprint(flicker / 5)}}})
		return m.Nodes[1].Status().Ordered == run
	})
	if took > 3*second {
		t.Errorf("the offer was repeated after %d ticks", took)
	}
}

func TestAnOrderIsObeyedThoughAnotherIslandHasUsedItsNumber(t *testing.T) {
	m := newMesh(t, "grid", 6, 1)
	m.Crash(5)
	m.train()
	visited := topology.SetOf(0, 3)
	m.split(visited)
	m.Start(5)
	m.converge(m.all().Minus(visited), 2)
	for _, data := range m.data {
		data.mislabel = 1
	}
	m.Nodes[0].Watch()
	m.wait(20 * second)
	if run := m.order(0); run != 2 {
		t.Fatalf("the order has number %d, so the islands do not collide", run)
	}
	m.converge(visited, 2)
	m.split(nil)
	m.converge(m.all(), 3)
}
