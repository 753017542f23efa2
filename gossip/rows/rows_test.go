package rows_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/rows"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/kernel"
	"patchwork/learner/models"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// siloData has points about a centre for each class. Every tenth is held.
type siloData struct {
	readings learner.Readings
	targets  []float32
}

func newSiloData(seed uint64, width, rows int, classes ...int) siloData {
	rng, d := rand.New(rand.NewPCG(seed, 0)), siloData{readings: learner.Readings{Width: width}}
	for range rows {
		class := classes[rng.IntN(len(classes))]
		d.targets = append(d.targets, float32(class))
		for i := range width {
			value := float32(rng.NormFloat64())
			if i == class {
				value += 5
			}
			d.readings.Values = append(d.readings.Values, value)
		}
	}
	return d
}

func (d siloData) Examples() ([]int64, learner.Readings, error) {
	return make([]int64, len(d.targets)), d.readings, nil
}

func (d siloData) Labels([]int64) ([]float32, []bool, error) {
	held := make([]bool, len(d.targets))
	for row := range held {
		held[row] = row%10 == 0
	}
	return d.targets, held, nil
}

func (d siloData) divide() (training, validation silo.Examples) {
	targets, held, _ := d.Labels(nil)
	return silo.Divide(d.readings, targets, held)
}

// silos is four nodes of different sizes. Node i alone has class i, and all have class 4.
type silos struct {
	*memnet.Net
	t      *testing.T
	recipe silo.Recipe
	data   []siloData
}

func newSilos(t *testing.T, kind, aggregate string, weather memnet.Weather) *silos {
	t.Helper()
	const width = 5
	spread := slices.Repeat([]float32{1}, width)
	s := &silos{t: t, recipe: silo.Recipe{
		Task: learner.Task{Classes: 5}, Model: "mlp", Input: models.Input{Columns: slices.Repeat([]int{1}, width)},
		Scaling:   learner.Scaling{Width: width, Mean: make([]float32, width), Spread: spread},
		Aggregate: aggregate, Rows: 200, Epochs: 30, Seed: 1,
	}}
	graph, positions, err := topology.Build(kind, 4, 1)
	if err != nil {
		t.Fatal(err)
	}
	var configs []gossip.Config
	membership := gossip.Membership{Graph: graph, Positions: positions, Members: topology.Full(4)}
	for slot := range graph {
		s.data = append(s.data, newSiloData(uint64(slot), width, 160+40*slot, slot, 4))
		configs = append(configs, gossip.Config{
			Self: slot, Membership: membership, Method: rows.Method{Recipe: s.recipe}, Data: s.data[slot],
		})
	}
	s.Net = memnet.New(configs, weather, 1)
	s.awaitIsland(4)
	return s
}

func (s *silos) await(what string, done func() bool) {
	s.t.Helper()
	if !s.Until(20_000, done) {
		s.t.Fatalf("gave up waiting until %s", what)
	}
}

// awaitIsland waits until every node that is up sees so many.
func (s *silos) awaitIsland(size int) {
	s.t.Helper()
	sees := func(status wire.Status) bool { return status.Island.Len() == size }
	s.await("the nodes know who is up", func() bool { return s.all(sees) })
}

func (s *silos) all(is func(wire.Status) bool) bool {
	return !slices.ContainsFunc(s.Nodes, func(n *gossip.Node) bool { return n != nil && !is(n.Status()) })
}

func (s *silos) order(run uint64) {
	s.t.Helper()
	if err := s.Nodes[3].Train(wire.Order{Run: run}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *silos) reach(share float64) {
	s.t.Helper()
	s.await("the run is under way", func() bool { return s.Nodes[3].Status().Progress.Done >= share })
}

// finish waits until all that are up hold one model of a run, and returns its score on every class.
func (s *silos) finish(run uint64) float64 {
	s.t.Helper()
	s.await("all hold one model", func() bool {
		model := s.Nodes[3].Status().Progress.Model
		return s.all(func(status wire.Status) bool {
			return status.Progress.Run == run && status.Progress.Phase == wire.Idle && status.Progress.Model == model
		})
	})
	model, err := silo.NewModel(s.recipe, rows.Learned(s.Nodes[3]))
	if err != nil {
		s.t.Fatal(err)
	}
	fresh, _ := newSiloData(9, s.recipe.Scaling.Width, 500, 0, 1, 2, 3, 4).divide()
	return model.Tally(fresh).Score()
}

func TestACompleteGraphIsTextbookFedAvg(t *testing.T) {
	s := newSilos(t, "complete", silo.FedAvg, memnet.Weather{Delay: 3, JobTime: 3, Duplicate: 0.1})
	s.order(1)
	s.finish(1)

	var clients []*silo.Trainer
	for slot, data := range s.data {
		model, _ := silo.NewModel(s.recipe, nil)
		training, _ := data.divide()
		clients = append(clients, silo.NewTrainer(model, slot, training))
	}
	server := slices.Clone(clients[0].Weights())
	for round := range 30 {
		sum, rows := make([]float32, len(server)), 0
		for _, client := range clients {
			copy(client.Weights(), server)
			client.Train(round)
			kernel.Axpy(sum, float32(client.Rows()), client.Weights())
			rows += client.Rows()
		}
		kernel.Scale(sum, float32(1/float64(rows)))
		server = sum
	}
	if !slices.Equal(rows.Learned(s.Nodes[0]), server) {
		t.Error("the mesh's weights are not, to the bit, those of a server")
	}
}

func TestRehearsalKeepsWhatALostSiloTaught(t *testing.T) {
	scores := map[string]float64{}
	for _, aggregate := range []string{silo.Often, silo.Rehearse} {
		s := newSilos(t, "ring", aggregate, memnet.Weather{JobTime: 2})
		s.order(1)
		s.reach(0.05)
		s.Crash(0)
		scores[aggregate] = s.finish(1)
		if progress := s.Nodes[3].Status().Progress; progress.Covers.Len() != 4 || progress.Trainers.Len() != 3 {
			t.Errorf("%s: the model is from %v and finished by %v", aggregate, progress.Covers, progress.Trainers)
		}
	}
	if scores[silo.Rehearse] < 0.9 || scores[silo.Often] > 0.8 {
		t.Errorf("got %v", scores)
	}
}

func TestASiloThatComesBackTakesUpTheMeanAtOnce(t *testing.T) {
	s := newSilos(t, "complete", silo.FedAvg, memnet.Weather{})
	s.Stepped = true
	s.order(1)
	s.Settle()
	step := func(rounds int) {
		for range rounds {
			s.Step(topology.Full(4))
		}
	}
	step(3)
	s.Crash(0)
	s.await("they miss it", func() bool { return s.Nodes[3].Status().Island.Len() == 3 })
	step(10)
	s.Start(0)
	s.await("it hears of the run", func() bool { return s.Nodes[0].Status().Progress.Training == 1 })
	s.Step(topology.SetOf(0))
	for range 3 { // No time passes, so no deadline can help.
		step(1)
		back, stayed := s.Nodes[0], s.Nodes[3]
		sameRound := back.Status().Progress.Done == stayed.Status().Progress.Done
		if !sameRound || !slices.Equal(rows.Learned(back), rows.Learned(stayed)) {
			t.Fatal("the node that came back has other weights, or is in another round")
		}
	}
}

func TestAStragglerCostsOneDeadline(t *testing.T) {
	s := newSilos(t, "complete", silo.FedAvg, memnet.Weather{})
	s.Stepped = true
	s.order(1)
	s.Settle()
	s.Step(topology.Full(4))
	// Node 0 stays alive, but takes ten times as long over a round.
	ticks := 0
	for ; s.Nodes[3].Status().Progress.Run == 0; ticks++ {
		s.Step(topology.SetOf(1, 2, 3))
		if ticks > 50 && ticks%10 == 0 {
			s.Step(topology.SetOf(0))
		}
		s.Tick()
	}
	if ticks < 50 || ticks > 85 {
		t.Errorf("30 rounds of one tick, and a deadline of 50, took %d", ticks)
	}
}

func TestASiloThatIsCutOffDoesNotImposeItsModel(t *testing.T) {
	s := newSilos(t, "complete", silo.Often, memnet.Weather{JobTime: 4})
	s.order(1)
	s.reach(0.1)
	s.Cut = func(from, to int) bool { return from == 0 || to == 0 }
	finished := func(status wire.Status) bool { return status.Progress.Run == 1 }
	s.await("both sides finish", func() bool { return s.all(finished) })
	s.Cut = nil
	s.finish(1)
	if !s.Nodes[0].Status().Progress.Trainers.Equal(topology.SetOf(1, 2, 3)) {
		t.Errorf("the model that won was finished by %v", s.Nodes[0].Status().Progress.Trainers)
	}
}

func TestAModelGivesWayOnlyToOneOfItsOwnCoverage(t *testing.T) {
	s := newSilos(t, "complete", silo.FedAvg, memnet.Weather{})
	s.order(1)
	s.finish(1)
	first := slices.Clone(rows.Learned(s.Nodes[3]))
	s.Crash(0)
	s.awaitIsland(3)
	s.order(2)
	s.finish(2)
	warnings := s.Nodes[3].Status().Progress.Warnings
	if !slices.Equal(rows.Learned(s.Nodes[3]), first) || len(warnings) != 1 || warnings[0].Code != rows.WarnKept {
		t.Errorf("three nodes replaced the model of four, or warned %v", warnings)
	}
	s.Start(0)
	s.finish(2)
	s.order(3)
	s.finish(3)
	if slices.Equal(rows.Learned(s.Nodes[3]), first) {
		t.Error("four nodes did not replace it")
	}
}

func TestASlowAndLossyRadioGivesTheModelThatWiresDo(t *testing.T) {
	wired := newSilos(t, "complete", silo.FedAvg, memnet.Weather{})
	radio := newSilos(t, "complete", silo.FedAvg, memnet.Weather{Rate: 250_000 / 8, Latency: 2, Drop: 0.05})
	for _, s := range []*silos{wired, radio} {
		s.order(1)
		s.finish(1)
	}
	if !slices.Equal(rows.Learned(radio.Nodes[0]), rows.Learned(wired.Nodes[0])) {
		t.Error("the models differ")
	}
}

func TestARunOutlivesAManifestThatRevokesOneNodeAndAddsAnother(t *testing.T) {
	s := newSilos(t, "complete", silo.Rehearse, memnet.Weather{JobTime: 2})
	s.order(1)
	s.reach(0.5)
	graph, err := topology.FromEdges(5, []topology.Edge{{1, 2}, {1, 3}, {2, 3}})
	if err != nil {
		t.Fatal(err)
	}
	members := topology.SetOf(1, 2, 3, 4)
	membership := gossip.Membership{Graph: graph, Positions: topology.GridPoints(5), Members: members}
	for slot := 1; slot < 4; slot++ {
		s.Reconfigure(slot, membership)
	}
	s.Crash(0)
	s.Tick()
	if progress := s.Nodes[3].Status().Progress; progress.Done < 0.5 {
		t.Errorf("the new manifest set the run back to %+v", progress)
	}
	s.finish(1)
	if trainers := s.Nodes[3].Status().Progress.Trainers; !trainers.Equal(topology.SetOf(1, 2, 3)) {
		t.Errorf("the model was finished by %v", trainers)
	}
}

// Each schedule crashes, restarts, wipes and cuts off nodes at random during a run, over a network that loses and
// reorders messages. When the faults end, all nodes must come to one model, and a second run must learn every class.
func TestRandomFaultsEndInOneModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			weather := memnet.Weather{Delay: 2, JobTime: 4, Drop: 0.03, Duplicate: 0.03}
			s := newSilos(t, []string{"complete", "ring"}[seed%2], silo.Rehearse, weather)
			s.order(1)
			rng := rand.New(rand.NewPCG(seed, 0))
			mend := func() {
				s.Cut = nil
				for slot := range s.Nodes {
					s.Start(slot)
				}
			}
			for range 8 {
				switch slot := rng.IntN(3); rng.IntN(4) {
				case 0:
					s.Crash(slot)
				case 1:
					s.Wipe(slot)
				case 2:
					s.Cut = func(from, to int) bool { return from == slot || to == slot }
				default:
					mend()
				}
				for range rng.IntN(80) {
					s.Tick()
				}
			}
			mend()
			s.finish(1)
			s.awaitIsland(4)
			s.order(2)
			if score := s.finish(2); score < 0.9 {
				t.Errorf("the second run scores %.3f", score)
			}
		})
	}
}

// FuzzRowsItems offers any bytes as a profile and as a head, and then trains on what was taken.
func FuzzRowsItems(f *testing.F) {
	group := silo.Group{Class: 1, Rows: 60, Mean: make([]float32, 5), Deviation: make([]float32, 5)}
	f.Add(wire.Marshal(struct {
		Format  int          `cbor:"1,keyasint"`
		Profile silo.Profile `cbor:"2,keyasint"`
	}{1, silo.Profile{Rows: 60, Groups: []silo.Group{group}}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		s := newSilos(t, "ring", silo.Rehearse, memnet.Weather{})
		s.Stepped = true
		_ = s.Nodes[3].Publish(wire.Entry{Kind: wire.KindHead, Version: 1}, body)
		_ = s.Nodes[3].Publish(wire.Entry{Kind: wire.KindPart, Version: 9}, body)
		s.order(2)
		for range 3 {
			s.Step(topology.Full(4))
		}
	})
}
