package relay_test

import (
	"maps"
	"slices"
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

// trainedPair is two nodes that have trained and served, and what node 0 heard meanwhile.
type trainedPair struct {
	*mesh
	heard map[int][]byte
}

func newTrainedPair(f *testing.F) trainedPair {
	p := trainedPair{mesh: newGrid(f, 2), heard: map[int][]byte{}}
	p.watch(func(_, to int, message *wire.Message) {
		unnumbered := *message
		unnumbered.Sequence = 0
		if data := wire.Marshal(unnumbered); to == 0 {
			p.heard[int(data[0])<<8|int(data[1])] = data // The first two bytes tell the kinds of message apart.
		}
	})
	p.Crash(1)
	p.Start(1)
	p.train().settle(p.begin(2, nil))
	p.settle(p.begin(1, nil))
	return p
}

// twin returns a new pair with the same items, except those that it should lack.
func (p trainedPair) twin(t *testing.T, lacks func(*wire.Entry) bool) *mesh {
	configs := meshConfigs(t, "grid", 2)
	m := &mesh{Net: memnet.New(configs, memnet.Weather{}, 1), t: t, graph: p.graph, next: firstTest}
	for slot := range m.Nodes {
		for _, entry := range p.Nodes[0].Entries() {
			if body, _ := p.Nodes[0].Body(entry); !lacks(entry) {
				_ = m.Stores[slot].Keep(entry, body)
			}
		}
		m.Crash(slot)
		m.Start(slot)
	}
	return m
}

// FuzzMessage feeds whatever decodes to a live node, while it trains or serves.
func FuzzMessage(f *testing.F) {
	p := newTrainedPair(f)
	for _, kind := range slices.Sorted(maps.Keys(p.heard)) {
		f.Add(p.heard[kind], true)
		f.Add(p.heard[kind], false)
	}
	faulty := wire.Latents{
		Span: wire.Span{Count: 1, Take: 1}, Parcels: []wire.Parcel{{Slot: 1}},
		Fault: &topology.Fault{Kind: "link", Rate: 0.5},
	}
	f.Add(wire.Marshal(&wire.Message{Latents: &faulty}), true)
	f.Fuzz(func(t *testing.T, data []byte, trained bool) {
		message, _, err := wire.DecodeFirst(data)
		if err != nil {
			return
		}
		m := p.twin(t, func(e *wire.Entry) bool { return !trained && e.Kind == wire.KindHead })
		m.JobTime = 2
		m.begin(2, nil)
		for range 2 {
			m.Nodes[0].Receive(1, message)
			m.wait(3)
		}
		m.Nodes[0].Status()
	})
}

// FuzzItem hands a live node any body as an item of its neighbour's, or of its
// own as a replacement gets them, and lets it train on that.
func FuzzItem(f *testing.F) {
	p := newTrainedPair(f)
	for _, entry := range p.Nodes[0].Entries() {
		body, _ := p.Nodes[0].Body(entry)
		f.Add(wire.Marshal(entry), body)
	}
	f.Fuzz(func(t *testing.T, described, body []byte) {
		entry, err := wire.Unmarshal[wire.Entry](described)
		if order, _ := wire.Unmarshal[wire.Order](body); err != nil || order.Epochs > 100 || order.Effort > 1 {
			return
		}
		m := p.twin(t, func(e *wire.Entry) bool { return e.Kind == entry.Kind && e.Slot == entry.Slot })
		if m.Nodes[0].Publish(entry, body) == nil {
			_ = m.Nodes[0].Train(wire.Order{Run: 2, Epochs: 1})
			m.begin(2, nil)
			m.wait(3)
		}
	})
}

// FuzzRecord has a head answer from whatever a node gave a sink.
func FuzzRecord(f *testing.F) {
	p := newTrainedPair(f)
	record, _ := p.Stores[0].Record(wire.Span{First: firstTest, Count: 2})
	f.Add(wire.Marshal(record))
	model, _ := relay.Installed(p.Nodes[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := wire.Unmarshal[wire.Record](data)
		if err != nil || !record.Span.Valid() {
			return
		}
		answers, _ := model.Answer(record.Span.Count, record.Parcels)
		if len(answers.Outputs) != classes*record.Span.Count {
			t.Errorf("%d outputs for %d samples", len(answers.Outputs), record.Span.Count)
		}
	})
}
