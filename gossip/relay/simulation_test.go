package relay_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/manifest"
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
	*operator
	rng   *rand.Rand
	spans []wire.Span
	// memories has what each node is known to have held, and images an earlier copy of each node's card.
	memories []memory
	images   []*memnet.Store
	// encoders are those of every head that any node has installed.
	encoders map[wire.Hash][]wire.EncoderID
	story    []string
}

// memory is what a node must not lose, unless its card is wiped or restored.
type memory struct {
	head    *wire.Entry
	stored  map[wire.Span]topology.Set
	batches int
}

// labelledNotebook is training data of which as many rows are labelled as the node's batches of labels say.
type labelledNotebook struct {
	*notebook
	store func() *memnet.Store
}

func (d labelledNotebook) Examples() ([]int64, learner.Readings, error) {
	labelled := *d.notebook
	for _, entry := range d.store().Entries() {
		if entry.Kind == wire.KindLabels {
			body, _ := d.store().Read(entry.Body, 0, entry.Size)
			batch, _ := wire.Unmarshal[[]int](body)
			labelled.rows = max(labelled.rows, batch[0])
		}
	}
	return labelled.Examples()
}

// simulate runs one schedule, and returns a digest of how it ended.
func simulate(t *testing.T, seed uint64) wire.Hash {
	s := newSimulation(t, seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(s.story, "\n"))
		}
	})
	s.JobTime = 2
	s.order(0)
	for range 40 {
		s.disturb()
		for range s.rng.IntN(2 * second) {
			s.Tick()
			s.follow()
			s.checkHeads()
		}
		s.checkStores()
	}
	s.leaveInPeace()
	first, last := s.spans[0], s.spans[len(s.spans)-1]
	return wire.HashOf(wire.Marshal([]wire.Answers{s.answers(0, first), s.answers(0, last)}))
}

// newSimulation draws a mesh. One in twelve is too large for every node to keep every table.
func newSimulation(t *testing.T, seed uint64) *simulation {
	rng := rand.New(rand.NewPCG(seed, 0))
	kind, nodes := []string{"grid", "ring", "complete", "geometric"}[rng.IntN(4)], 4+rng.IntN(4)
	if seed%12 == 11 {
		kind, nodes = "grid", 33+rng.IntN(4)
	}
	m := newMesh(t, kind, nodes, seed)
	s := &simulation{
		rng: rng, memories: make([]memory, nodes), images: make([]*memnet.Store, nodes),
		encoders: map[wire.Hash][]wire.EncoderID{},
	}
	s.tell("a %s of %d; node 0 gets the first order", kind, nodes)
	chunk := rng.IntN(2) << 10
	for slot := range m.Configs {
		if slot >= 3 && rng.IntN(3) == 0 {
			m.data[slot].noise = 1.5 * rng.Float64()
			s.tell("node %d has a weak sensor", slot)
		}
		m.Configs[slot].Data = labelledNotebook{m.data[slot], func() *memnet.Store { return m.Stores[slot] }}
		m.Configs[slot].Chunk = chunk
	}
	s.operator = newOperator(m, seed)
	return s
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// disturb makes one thing happen.
func (s *simulation) disturb() {
	slot := s.rng.IntN(len(s.Nodes))
	switch event := s.rng.IntN(20); {
	case event < 4:
		s.disturbNetwork()
	case !s.running().Has(slot):
		s.tell("node %d comes back", slot)
		s.Frozen.Remove(slot)
		s.Start(slot)
	case event < 11:
		s.disturbNode(slot)
	case event < 15:
		s.operate(slot)
	default:
		count := []int{1, 8}[s.rng.IntN(2)]
		s.tell("%d new samples", count)
		s.spans = append(s.spans, s.begin(count, nil))
	}
}

func (s *simulation) disturbNode(slot int) {
	switch s.rng.IntN(8) {
	case 0:
		s.tell("node %d crashes", slot)
		s.Crash(slot)
	case 1:
		s.tell("node %d restarts before anybody notices", slot)
		s.Crash(slot)
		s.Start(slot)
	case 2:
		s.tell("node %d is wiped", slot)
		s.Wipe(slot)
		s.memories[slot] = memory{}
	case 3:
		s.tell("node %d freezes, and its clock with it", slot)
		s.Frozen.Add(slot)
	case 4:
		jump := s.rng.IntN(150 * second)
		s.tell("the clock of node %d jumps %d ticks", slot, jump)
		for range jump {
			s.Nodes[slot].Tick()
		}
	case 5:
		s.Stores[slot].Full = !s.Stores[slot].Full
		s.tell("the store of node %d is full: %t", slot, s.Stores[slot].Full)
	default:
		if s.images[slot] == nil {
			s.tell("the card of node %d is copied", slot)
			s.images[slot] = s.Stores[slot].Image()
			return
		}
		s.tell("the card of node %d is restored", slot)
		s.Crash(slot)
		s.Stores[slot], s.memories[slot] = s.images[slot].Image(), memory{}
		s.Start(slot)
	}
}

// operate has the operator or a sink do something in reach of a node.
func (s *simulation) operate(slot int) {
	switch event := s.rng.IntN(6); {
	case event == 0:
		s.tell("the operator revokes the drone, through node %d", slot)
		s.folder = s.sign(func(draft *manifest.Manifest) { draft.Sinks = draft.Sinks[:1] }, s.folder)
		s.announce(slot, s.folder)
	case event == 1:
		s.tell("the old copy of the operator's folder signs, through node %d", slot)
		s.backup = s.sign(func(draft *manifest.Manifest) { draft.StoreMB++ }, s.backup)
		s.announce(slot, s.backup)
	case event == 2:
		s.tell("node %d is replaced", slot)
		s.replace(slot)
		s.memories[slot], s.images[slot] = memory{}, nil
	case !s.Stores[slot].Full:
		rows := trainingRows + s.rng.IntN(trainingRows)
		s.tell("node %d gets labels for %d rows, and an order", slot, rows)
		_, err := s.label(slot, s.home, rows)
		s.must(err)
		s.order(slot)
	}
}

func (s *simulation) disturbNetwork() {
	switch s.rng.IntN(6) {
	case 0, 1:
		side, oneWay := topology.Set{byte(s.rng.Uint32())}, s.rng.IntN(3) == 0
		s.tell("%v are cut off, one way: %t", side, oneWay)
		s.Cut = func(from, to int) bool { return side.Has(from) != side.Has(to) && (!oneWay || side.Has(from)) }
	case 2, 3:
		s.tell("the partition heals")
		s.Cut = nil
	case 4:
		s.Drop, s.Duplicate, s.Delay = 0.4*s.rng.Float64(), 0.2*s.rng.Float64(), s.rng.IntN(second)
		s.tell("drop %.2f, duplicate %.2f, delay %d", s.Drop, s.Duplicate, s.Delay)
	default:
		s.Rate, s.Latency, s.Wired = 2500<<s.rng.IntN(6), s.rng.IntN(6), topology.Set{byte(s.rng.Uint32())}
		s.tell("%d bytes a second and a latency of %d, but for wires among %v", s.Rate, s.Latency, s.Wired)
	}
}

// checkHeads asserts that a node's head, across crashes too, gives way only to a better one.
func (s *simulation) checkHeads() {
	for slot := range s.running().All() {
		head, before := s.Nodes[slot].Held(wire.KindHead, 0), s.memories[slot].head
		if head == before {
			continue
		}
		members := s.obeyed[slot].Members()
		if head == nil || (before != nil && before.Beats(head, s.all()) && before.Beats(head, members)) {
			s.t.Fatalf("node %d went from head %+v to %+v", slot, before, head)
		}
		model, _ := relay.Installed(s.Nodes[slot])
		parent := relay.Header{Encoders: s.encoders[model.Parent]}
		// A fork of the manifest may have shut a replaced node out for a while.
		if len(s.folder.Retirements()) == 0 && !model.Named().Covers(parent.Named()) {
			s.t.Fatalf("a head names %v, and its parent %v", model.Named(), parent.Named())
		}
		s.memories[slot].head, s.encoders[model.Hash] = head, model.Encoders
	}
}

// checkStores asserts that no latent or batch of labels is lost, that no latent is misread, and that an answer names
// exactly the nodes that went into it.
func (s *simulation) checkStores() {
	for slot, store := range s.Stores {
		memory := &s.memories[slot]
		stored := map[wire.Span]topology.Set{}
		for _, span := range s.spans {
			record, _ := store.Record(span)
			stored[span] = record.Slots()
			if !stored[span].Covers(memory.stored[span]) {
				s.t.Fatalf("node %d had %v for %v, and now has %v", slot, memory.stored[span], span, stored[span])
			}
			if !stored[span].Equal(memory.stored[span]) {
				s.checkAnswers(store, record)
			}
		}
		notLabels := func(entry *wire.Entry) bool { return entry.Kind != wire.KindLabels }
		batches := len(slices.DeleteFunc(store.Entries(), notLabels))
		if batches < memory.batches {
			s.t.Fatalf("node %d had %d batches of labels, and now has %d", slot, memory.batches, batches)
		}
		memory.stored, memory.batches = stored, batches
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
	heard, read := record.Answers.HeardAt(0), topology.Set(nil)
	latents := learner.NewLatents(record.Span.Count, model.Head.Slots(), latent)
	for _, parcel := range record.Parcels {
		if heard.Has(parcel.Slot) && parcel.Encoder != 0 && parcel.Encoder == model.Encoders[parcel.Slot] {
			read.Add(parcel.Slot)
			latents.Fill(parcel.Slot, parcel.Data)
		}
	}
	if !read.Equal(heard) || !slices.Equal(record.Answers.Outputs, model.Head.Predict(latents)) {
		s.t.Fatalf("the answers to %v claim %v, and are not those that %v give", record.Span, heard, read)
	}
}

// leaveInPeace ends all faults, and asserts that the mesh then mends itself and falls quiet.
func (s *simulation) leaveInPeace() {
	s.Weather, s.Frozen = memnet.Weather{}, nil
	for slot := range s.Nodes {
		s.Stores[slot].Full = false
		s.Start(slot)
	}
	s.tell("the operator joins the two folders")
	s.folder = s.sign(func(*manifest.Manifest) {}, s.folder, s.backup)
	for slot := range s.Nodes {
		// A fork may have cut off the nodes beyond a replaced one, so the operator visits them.
		if slot == 0 || !s.obeyed[slot].Members().Equal(s.all()) {
			s.announce(slot, s.folder)
		}
	}
	s.awaitManifest()
	if every(s.all(), func(slot int) bool { return s.Nodes[slot].Status().Ordered == 0 }) {
		s.tell("every copy of the order was wiped, so it is given again")
		s.order(0)
	}
	s.wait(second)
	s.await("all hold the same items and latents", func() bool {
		s.checkHeads()
		return s.agreed(s.all()) && every(s.all(), func(slot int) bool {
			trained := s.Nodes[slot].Status().Ordered <= s.progress(slot).Run
			return trained && slices.Equal(s.sharedItems(slot), s.sharedItems(0)) && s.sameLatents(slot, 0)
		})
	})
	s.checkStores()

	quiet := 0
	s.watch(func(_, _ int, message *wire.Message) {
		if message.Beat == nil {
			quiet = 0
		}
	})
	s.await("the mesh falls quiet", func() bool {
		quiet++
		return quiet > 30*second
	})
	span := s.play()
	s.spans = append(s.spans, span)
	s.expect(span, s.all(), s.all())
	s.checkEveryNodeCounts(span)
}

// checkEveryNodeCounts asserts that the head makes something of each node that it hears, however weak its sensor.
func (s *simulation) checkEveryNodeCounts(span wire.Span) {
	model, _ := relay.Installed(s.Nodes[0])
	record, _ := s.Stores[0].Record(span)
	for _, parcel := range record.Parcels {
		alone, _ := model.Answer(span.Count, []wire.Parcel{parcel})
		if slices.Equal(alone.Outputs[classes:], alone.Outputs[:len(alone.Outputs)-classes]) {
			s.t.Fatalf("node %d alone gives one constant answer", parcel.Slot)
		}
	}
}

// sharedItems lists the bodies that every node should hold. Tables and archives go only where they are needed.
func (s *simulation) sharedItems(slot int) (bodies []wire.Hash) {
	for _, entry := range s.Nodes[slot].Entries() {
		if entry.Kind < wire.KindTable {
			bodies = append(bodies, entry.Body)
		}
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
