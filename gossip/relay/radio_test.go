package relay_test

import (
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// firstLive is a sample of a live mesh, which takes as many bytes to name as real ones do.
const firstLive = 1_800_000_000_000

// radios are kinds of link, with the seconds that nine nodes may take to train on each.
var radios = map[string]struct {
	memnet.Weather
	training int
}{
	"250 kbit/s": {memnet.Weather{Rate: 31_250, Latency: 2}, 15},
	"20 kbit/s":  {memnet.Weather{Rate: 2500, Latency: 5}, 90},
	"5 kbit/s":   {memnet.Weather{Rate: 625, Latency: 10}, 280},
	"mixed":      {memnet.Weather{Rate: 2500, Latency: 5, Wired: topology.SetOf(0, 1, 2, 3, 4)}, 90},
}

// newField returns a live mesh with default settings, whose links have always had the given weather.
func newField(t *testing.T, kind string, nodes int, weather memnet.Weather) *mesh {
	configs := meshConfigs(t, kind, nodes)
	for slot := range configs {
		method := configs[slot].Method.(relay.Method)
		method.Trainers = 0
		configs[slot].Method, configs[slot].Chunk = method, 0
	}
	m := &mesh{Net: memnet.New(configs, weather, 1), t: t, graph: configs[0].Graph, next: firstLive}
	m.wait(60 * second)
	return m
}

// cost returns the messages that the mesh sends while it does something, and their bytes on the wire.
func (m *mesh) cost(do func()) (messages, bytes int) {
	m.watch(func(_, _ int, message *wire.Message) {
		messages++
		bytes += memnet.WireBytes(message)
	})
	do()
	m.Tamper = nil
	return messages, bytes
}

// senseEvery gives every running node so many live samples, a period apart, and returns them.
func (m *mesh) senseEvery(period, count int) (spans []wire.Span) {
	for range count {
		m.next += int64(period)*gossip.TickPeriod.Milliseconds() - 1
		spans = append(spans, m.sense(1))
		m.wait(period)
	}
	return spans
}

func (m *mesh) heardAll(spans []wire.Span, nodes, others topology.Set) bool {
	return !slices.ContainsFunc(spans, func(span wire.Span) bool { return !m.heard(span, nodes, others) })
}

func (m *mesh) directedLinks() (links int) {
	for _, neighbours := range m.graph {
		links += len(neighbours)
	}
	return links
}

func TestALiveSampleCostsOnePacketEachWayOnASpanningTree(t *testing.T) {
	for _, kind := range []string{"grid", "ring", "complete", "geometric", "preferential"} {
		m := newField(t, kind, 9, memnet.Weather{}).train()
		m.wait(100 * second)
		var span wire.Span
		messages, _ := m.cost(func() {
			span = m.sense(1)
			m.Settle()
			if !m.heard(span, m.all(), m.all()) {
				t.Errorf("%s: the sample was not answered at once", kind)
			}
			m.wait(10 * second)
		})
		if want := 2 * (len(m.Nodes) - 1); messages != want {
			t.Errorf("%s: %d messages, want %d", kind, messages, want)
		}
	}
}

func TestAnIdleLinkCostsAboutAByteASecond(t *testing.T) {
	m := newField(t, "grid", 9, memnet.Weather{}).train()
	m.wait(400 * second)
	const seconds = 3600
	_, bytes := m.cost(func() { m.wait(seconds * second) })
	if each := float64(bytes) / seconds / float64(m.directedLinks()); each > 1 {
		t.Errorf("%.2f bytes a second", each)
	}
}

func TestAMeshTrainsAndServesOnSlowLinksAndTakesNobodyForDead(t *testing.T) {
	for name, radio := range radios {
		for _, kind := range []string{"grid", "ring"} {
			t.Run(name+" "+kind, func(t *testing.T) {
				m := newField(t, kind, 9, radio.Weather)
				m.order(0)
				took := m.await("all hold one head", func() bool {
					if !every(m.all(), func(slot int) bool { return m.Nodes[slot].Island().Equal(m.all()) }) {
						t.Fatal("a node was taken for dead")
					}
					return m.agreed(m.all())
				})
				m.wait(400 * second)
				var spans []wire.Span
				_, bytes := m.cost(func() { spans = m.senseEvery(60*second, 10) })
				each := bytes / len(spans) / m.directedLinks()
				if took > radio.training*second || each > 250 || !m.heardAll(spans, m.all(), m.all()) {
					t.Errorf("training took %d s, and a sample costs %d bytes a link", took/second, each)
				}
			})
		}
	}
}

func TestANodeWithoutReadingsHoldsNoBundleUp(t *testing.T) {
	m := newField(t, "grid", 9, memnet.Weather{}).train()
	const blind = 8
	rest := m.all().Minus(topology.SetOf(blind))
	senseOnce := func() {
		m.next += 1000
		span := wire.Span{First: m.next, Count: 1}
		for slot := range rest.All() {
			m.Nodes[slot].Play(gossip.Play{Span: span, Readings: readings(slot, span.First, 1)})
		}
		m.Settle()
	}
	for range 5 {
		senseOnce()
		m.wait(5 * second)
	}
	if messages, _ := m.cost(senseOnce); messages != 2*(len(m.Nodes)-1)-1 {
		t.Errorf("%d messages left at once, want a bundle on every link of the tree but one", messages)
	}

	m.senseEvery(second, 5)
	if m.Nodes[blind].Status().Report.Tardy {
		t.Error("the node still counts as tardy, though its readings are back")
	}
}

func TestCatchingUpCoversTheWholeStoreAndCostsWhatDiffers(t *testing.T) {
	m := newField(t, "grid", 4, memnet.Weather{}).train()
	alone := topology.SetOf(3)
	m.senseEvery(1, 100)

	// Node 3 alone has its parcels of three old samples. Thousands follow that all nodes have.
	for slot := range m.all().Minus(alone).All() {
		m.Crash(slot)
	}
	old := m.senseEvery(second, 3)
	m.wait(5 * second)
	image := m.Stores[3].Image()
	m.Wipe(3)
	for slot := range m.all().Minus(alone).All() {
		m.Start(slot)
	}
	m.wait(5 * second)
	for _, span := range m.senseEvery(1, 3000) {
		record, _ := m.Stores[0].Record(span)
		image.Put(record)
	}
	m.Stores[3] = image

	_, bytes := m.cost(func() {
		m.Start(3)
		m.await("all have the old samples", func() bool { return m.heardAll(old, m.all(), alone) })
		m.await("all are in sync", m.synced)
	})
	if each := bytes / m.directedLinks(); each > 5000 {
		t.Errorf("catching up took %d bytes a link", each)
	}
}

func TestNodesThatAreNeverAwakeTogetherAreFusedThroughAThird(t *testing.T) {
	m := newField(t, "ring", 3, radios["20 kbit/s"].Weather).train()
	for slot := range m.Nodes {
		m.Crash(slot)
	}
	wake := func(slots ...int) {
		for _, slot := range slots {
			m.Start(slot)
		}
		m.wait(second)
		m.await("they are in sync", m.synced)
		for _, slot := range slots {
			m.Crash(slot)
		}
	}
	var spans []wire.Span
	for _, slot := range []int{0, 1} {
		m.Start(slot)
		m.next = firstLive
		spans = m.senseEvery(second, 600)
		wake(slot)
	}
	wake(0, 2)
	wake(1, 2)
	if !m.heardAll(spans, topology.SetOf(1, 2), topology.SetOf(0, 1)) {
		t.Error("some samples were not fused")
	}
}

func TestAReplacementGetsALargeHeadOverASlowLinkThatKeepsDropping(t *testing.T) {
	configs := meshConfigs(t, "grid", 2)
	for slot := range configs {
		method := configs[slot].Method.(relay.Method)
		method.Recipe.Hidden, method.Recipe.Epochs = 256, 2
		configs[slot].Method, configs[slot].Chunk = method, 0
	}
	m := (&mesh{Net: memnet.New(configs, memnet.Weather{}, 1), t: t, graph: configs[0].Graph}).train()
	head := m.Nodes[0].Held(wire.KindHead, 0)
	m.Weather = memnet.Weather{Rate: 2500, Latency: 5}
	m.Wipe(1)
	m.Start(1)
	ticks := 0
	_, bytes := m.cost(func() {
		m.await("it has the head", func() bool {
			ticks++
			if ticks%(10*second) == 0 {
				m.Crash(0)
				m.Nodes[1].LinkDown(0)
				m.Tick()
				m.Start(0)
			}
			return m.progress(1).Model == head.Body
		})
	})
	if head.Size < 10*m.Rate || bytes > 3*head.Size {
		t.Errorf("a head of %d bytes took %d to fetch", head.Size, bytes)
	}
}

func TestRepairIsNotAmplifiedByLoss(t *testing.T) {
	m := newField(t, "grid", 4, memnet.Weather{}).train()
	m.senseEvery(1, 2100)
	m.wait(100 * second)
	_, sound := m.cost(func() { m.senseEvery(second, 60) })
	for name, spoil := range map[string]func(){
		"loss":    func() { m.Drop = 0.3 },
		"one way": func() { m.Cut = func(from, to int) bool { return from == 0 && to == 1 } },
	} {
		spoil()
		var spans []wire.Span
		_, bytes := m.cost(func() { spans = m.senseEvery(second, 60) })
		m.Weather = memnet.Weather{}
		m.await("all have heard all", func() bool { return m.heardAll(spans, m.all(), m.all()) })
		if bytes > 6*sound {
			t.Errorf("%s: %d bytes, against %d on sound links", name, bytes, sound)
		}
	}
}

func TestCatchingUpGoesOnAfterANeighboursCardHasStalled(t *testing.T) {
	m := newField(t, "grid", 2, memnet.Weather{}).train()
	m.split(topology.SetOf(0))
	spans := m.senseEvery(10*second, 5)
	// The replies do not leave, and no sequence number is skipped, so nothing seems lost.
	m.Tamper = func(_, _ int, message *wire.Message) *wire.Message {
		stalled := *message
		stalled.Pulled = nil
		return &stalled
	}
	m.split(nil)
	m.wait(20 * second)
	m.Tamper = nil
	m.wait(600 * second)
	if !m.heardAll(spans, m.all(), m.all()) {
		t.Fatal("the nodes did not catch up")
	}
}

func TestAFullDiskLeavesTheMeshQuietAndMendsWhenThereIsRoom(t *testing.T) {
	m := newField(t, "grid", 9, memnet.Weather{Latency: 1}).train()
	m.JobTime = 5
	run := m.order(0)
	m.await("the order has arrived", func() bool { return m.Nodes[8].Status().Ordered == run })
	m.Stores[8].Full = true
	m.wait(900 * second)
	const idle = 1800
	_, bytes := m.cost(func() { m.wait(idle * second) })
	if perLink := bytes / m.directedLinks(); perLink > 2*idle {
		t.Errorf("a link carried %d bytes in %d s", perLink, idle)
	}
	m.Stores[8].Full = false
	m.converge(m.all(), run)
}

func TestLatentsFromANeighbourThatANewManifestAddsAreTaken(t *testing.T) {
	m := newField(t, "ring", 6, memnet.Weather{}).train()
	m.wait(10 * second)
	span := m.sense(1)
	m.Settle()
	complete := m.Configs[0].Membership
	complete.Graph, _, _ = topology.Build("complete", 6, 1)
	m.Reconfigure(0, complete)
	m.Nodes[0].LinkUp(3)
	m.Nodes[0].Receive(3, &wire.Message{Sequence: 1, Latents: &wire.Latents{Span: span, Have: topology.SetOf(3)}})
	m.wait(10 * second)
	if !m.heardAll([]wire.Span{span}, m.all(), m.all()) {
		t.Fatal("the sample was not answered from every node")
	}
}
