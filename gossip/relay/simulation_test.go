package relay_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

var (
	schedules = flag.Uint64("schedules", 24, "how many schedules of faults TestSimulation runs")
	firstSeed = flag.Uint64("seed", 0, "the seed of TestSimulation's first schedule")
)

// TestSimulation throws a random schedule of faults at a mesh that trains and
// serves. Some invariants must hold at every step, and the rest once it is left in peace.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			defer func() {
				if cause := recover(); cause != nil || t.Failed() {
					t.Errorf("replay with: go test ./gossip/relay -run Simulation -seed %d -schedules 1", seed)
					if cause != nil {
						panic(cause)
					}
				}
			}()
			simulate(t, seed)
		})
	}
}

func TestASeedReplaysItsSchedule(t *testing.T) {
	if first, again := simulate(t, 1), simulate(t, 1); first != again {
		t.Errorf("one seed ended in states %s and %s", first, again)
	}
}

// simulation is a mesh, and what the invariants need to remember of its past.
type simulation struct {
	*mesh
	rng   *rand.Rand
	spans []wire.Span
	// heads has each node's last head, and stored whose parcels it had for each span.
	heads  []*wire.Entry
	stored []map[wire.Span]topology.Set
	// encoders are those of every head that any node has installed.
	encoders map[wire.Hash][]wire.EncoderID
	story    []string
}

// simulate runs one schedule, and returns a digest of how it ended.
func simulate(t *testing.T, seed uint64) wire.Hash {
	rng := rand.New(rand.NewPCG(seed, 0))
	kind, nodes := []string{"grid", "ring", "complete", "geometric"}[rng.IntN(4)], 4+rng.IntN(4)
	s := &simulation{
		mesh: newMesh(t, kind, nodes, seed), rng: rng, heads: make([]*wire.Entry, nodes),
		stored: make([]map[wire.Span]topology.Set, nodes), encoders: map[wire.Hash][]wire.EncoderID{},
	}
	t.Cleanup(func() {
		for _, event := range s.story {
			if t.Failed() {
				t.Log(event)
			}
		}
	})
	s.tell("a %s of %d; node 0 gets the first order", kind, nodes)
	s.JobTime = 2
	s.order(0)
	for range 40 {
		s.disturb()
		for range rng.IntN(2 * second) {
			s.Tick()
			s.checkHeads()
		}
		s.checkRecords()
	}
	s.leaveInPeace()
	return wire.HashOf(wire.Marshal([]wire.Answers{s.answers(0, s.spans[0]), s.answers(0, s.spans[len(s.spans)-1])}))
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// disturb makes one thing happen.
func (s *simulation) disturb() {
	slot := s.rng.IntN(len(s.Nodes))
	running := s.running().Has(slot)
	switch event := s.rng.IntN(16); {
	case !running && event < 10:
		s.tell("node %d comes back", slot)
		s.Frozen.Remove(slot)
		s.Start(slot)
	case event == 0:
		s.tell("node %d crashes", slot)
		s.Crash(slot)
	case event == 1:
		s.tell("node %d restarts before anybody notices", slot)
		s.Crash(slot)
		s.Start(slot)
	case event == 2:
		s.tell("node %d is wiped", slot)
		s.Wipe(slot)
		s.heads[slot], s.stored[slot] = nil, nil
	case event == 3:
		s.tell("node %d freezes, and its clock with it", slot)
		s.Frozen.Add(slot)
	case event == 4:
		jump := s.rng.IntN(150 * second)
		s.tell("the clock of node %d jumps %d ticks", slot, jump)
		for range jump {
			s.Nodes[slot].Tick()
		}
	case event == 5:
		s.Stores[slot].Full = !s.Stores[slot].Full
		s.tell("the store of node %d is full: %t", slot, s.Stores[slot].Full)
	case event == 6:
		s.data[slot].rows = min(2*s.data[slot].rows, 2*trainingRows)
		s.tell("node %d has %d rows, and gets an order", slot, s.data[slot].rows)
		if !s.Stores[slot].Full {
			s.order(slot)
		}
	case event < 11:
		s.tell("new samples")
		s.spans = append(s.spans, s.begin(8, nil))
	case event < 13:
		side, oneWay := topology.Set{byte(s.rng.Uint32())}, s.rng.IntN(3) == 0
		s.tell("%v are cut off, one way: %t", slots(side), oneWay)
		s.Cut = func(from, to int) bool { return side.Has(from) != side.Has(to) && (!oneWay || side.Has(from)) }
	case event < 15:
		s.tell("the partition heals")
		s.Cut = nil
	default:
		s.Drop, s.Duplicate, s.Delay = 0.4*s.rng.Float64(), 0.2*s.rng.Float64(), s.rng.IntN(second)
		s.tell("drop %.2f, duplicate %.2f, delay %d", s.Drop, s.Duplicate, s.Delay)
	}
}

// checkHeads asserts that a node's head, across crashes too, gives way only to a better one.
func (s *simulation) checkHeads() {
	for slot := range s.running().All() {
		head, before := s.Nodes[slot].Held(wire.KindHead, 0), s.heads[slot]
		if head == before {
			continue
		}
		if head == nil || before != nil && before.Beats(head, s.all()) {
			s.t.Fatalf("node %d went from head %+v to %+v", slot, before, head)
		}
		model, _ := relay.Installed(s.Nodes[slot])
		if parent := (relay.Header{Encoders: s.encoders[model.Parent]}); !model.Covers().Covers(parent.Named()) {
			s.t.Fatalf("a head covers %v, and its parent %v", slots(model.Covers()), slots(parent.Named()))
		}
		s.heads[slot], s.encoders[model.Hash] = head, model.Encoders
	}
}

// checkRecords asserts that nothing stored is lost, that no latent is misread,
// and that an answer names exactly the nodes that went into it.
func (s *simulation) checkRecords() {
	for slot, store := range s.Stores {
		stored := map[wire.Span]topology.Set{}
		for _, span := range s.spans {
			record, _ := store.Record(span)
			if stored[span] = record.Slots(); !stored[span].Covers(s.stored[slot][span]) {
				s.t.Fatalf("node %d had %v for %v, and now has %v", slot, slots(s.stored[slot][span]), span, slots(stored[span]))
			}
			if !stored[span].Equal(s.stored[slot][span]) {
				s.checkAnswers(store, record)
			}
		}
		s.stored[slot] = stored
	}
}

// checkAnswers works a record's answers out again, from its parcels and its head alone.
func (s *simulation) checkAnswers(store *memnet.Store, record wire.Record) {
	if record.Answers.Model == (wire.Hash{}) {
		if len(record.Answers.Outputs) > 0 {
			s.t.Fatalf("an untrained node guessed at %v", record.Span)
		}
		return
	}
	body, err := store.Read(record.Answers.Model, 0, wire.MaxItem)
	if err != nil {
		s.t.Fatal(err)
	}
	model, err := relay.DecodeModel(body)
	if err != nil {
		s.t.Fatal(err)
	}
	var heard topology.Set
	latents := learner.NewLatents(record.Span.Count, model.Head.Slots(), latent)
	for _, parcel := range record.Parcels {
		if parcel.Encoder != 0 && parcel.Encoder == model.Encoders[parcel.Slot] {
			heard.Add(parcel.Slot)
			latents.Fill(parcel.Slot, parcel.Data)
		}
	}
	if got := record.Answers.HeardAt(0); !got.Equal(heard) || !slices.Equal(record.Answers.Outputs, model.Head.Predict(latents)) {
		s.t.Fatalf("the answers to %v claim %v, and are not those that %v give", record.Span, slots(got), slots(heard))
	}
}

// leaveInPeace ends all faults, and asserts that the mesh then mends itself and falls quiet.
func (s *simulation) leaveInPeace() {
	s.Weather, s.Frozen = memnet.Weather{}, nil
	ordered := false
	for slot := range s.Nodes {
		s.Stores[slot].Full = false
		s.Start(slot)
		ordered = ordered || s.Nodes[slot].Status().Ordered > 0
	}
	if !ordered {
		s.tell("every copy of the order was wiped, so it is given again")
		s.order(0)
	}
	s.wait(second)
	s.await("all hold one head, and the same latents", func() bool {
		s.checkHeads()
		return s.agreed(s.all()) && every(s.all(), func(slot int) bool {
			return s.Nodes[slot].Status().Ordered <= s.progress(slot).Run && slices.Equal(s.catalogue(slot), s.catalogue(0)) && s.sameLatents(slot, 0)
		})
	})
	s.checkRecords()
	s.spans = append(s.spans, s.play())
	s.expect(s.spans[len(s.spans)-1], s.all(), s.all())

	quiet := 0
	s.watch(func(_, _ int, message *wire.Message) {
		if message.Latents != nil || message.Hello != nil || message.Want != nil || message.Share != nil || len(message.Offers) > 0 {
			quiet = 0
		}
	})
	s.await("the mesh falls quiet", func() bool { quiet++; return quiet > 5*second })
}

func (s *simulation) catalogue(slot int) (bodies []wire.Hash) {
	for _, entry := range s.Nodes[slot].Entries() {
		bodies = append(bodies, entry.Body)
	}
	return bodies
}

func (s *simulation) sameLatents(a, b int) bool {
	return !slices.ContainsFunc(s.spans, func(span wire.Span) bool {
		ours, _ := s.Stores[a].Record(span)
		theirs, _ := s.Stores[b].Record(span)
		return !ours.Slots().Equal(theirs.Slots())
	})
}
