package relay_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// rogue is the member that emits garbage in these stories.
const rogue = 3

// garble passes a copy of each message of the rogue's through spoil.
func (m *mesh) garble(spoil func(message *wire.Message)) {
	m.Tamper = func(from, _ int, message *wire.Message) *wire.Message {
		if from == rogue {
			message, _, _ = wire.DecodeFirst(wire.Marshal(message))
			spoil(message)
		}
		return message
	}
}

// blurt has the rogue's neighbours hear a message from it.
func (m *mesh) blurt(message wire.Message) {
	for _, slot := range m.graph[rogue] {
		m.Nodes[slot].Receive(rogue, &message)
	}
	m.Settle()
}

// peddle has the rogue offer an item, and serve it to whoever asks.
func (m *mesh) peddle(entry wire.Entry, body []byte) {
	entry.Body, entry.Size = wire.HashOf(body), len(body)
	if err := m.Stores[rogue].Keep(&entry, body); err != nil {
		m.t.Fatal(err)
	}
	m.blurt(wire.Message{Offers: []*wire.Entry{&entry}})
}

func TestAbsurdWeightsFromOneTrainerHarmNobody(t *testing.T) {
	weights := map[string]float64{"NaN": math.NaN(), "Inf": math.Inf(1), "huge": 60_000, "large": 5, "zero": 0}
	for name, weight := range weights {
		for claim, boast := range map[string]func(*wire.Share){
			"in step":      func(*wire.Share) {},
			"of many rows": func(s *wire.Share) { s.Rows = 1 << 20 },
			"from ahead":   func(s *wire.Share) { s.Round, s.Work = s.Round+3, 1e30 },
		} {
			t.Run(name+" "+claim, func(t *testing.T) {
				m := newGrid(t, 4)
				m.garble(func(message *wire.Message) {
					if s := message.Share; s != nil && s.Weights != nil {
						blocks := (s.Weights.Size + 65) / 66 // each has 64 steps, and at the end a scale
						steps := slices.Repeat([]byte{127}, s.Weights.Size-2*blocks)
						s.Weights.Data = learner.Halve(steps, slices.Repeat([]float32{float32(weight)}, blocks))
						boast(s)
					}
					isHead := func(e *wire.Entry) bool { return e.Kind == wire.KindHead }
					message.Offers = slices.DeleteFunc(message.Offers, isHead)
				})
				m.order(0)
				rest := topology.SetOf(0, 1, 2)
				m.converge(rest, 1)
				m.expect(m.play(), rest, m.all())
			})
		}
	}
}

func TestAGarbageHeadGetsNoFurtherThanItsAuthorsNeighbours(t *testing.T) {
	m := newGrid(t, 6).train()
	held := *m.Nodes[0].Held(wire.KindHead, 0)
	body, _ := m.Nodes[0].Body(&held)
	better := held
	better.Loss = 0
	poisoned := slices.Concat(body[:len(body)-400], bytes.Repeat([]byte{0xff}, 400)) // NaN

	m.watch(func(from, _ int, message *wire.Message) {
		if len(message.Offers) > 0 {
			t.Errorf("node %d passed on %+v", from, message.Offers[0])
		}
	})
	for _, garbage := range [][]byte{[]byte("junk"), body[:len(body)/2], poisoned, body} {
		m.peddle(better, garbage)
		m.wait(second)
	}
	if got := m.converge(m.all(), 1).Model; got != held.Body {
		t.Errorf("the mesh holds head %s, want %s", got, held.Body)
	}
	m.expectWhole()
}

func TestAGoodHeadIsNotRefusedForHavingOnceBeenOfferedFalsely(t *testing.T) {
	m := newGrid(t, 6).train()
	m.Wipe(0)
	m.Start(0)
	m.garble(func(message *wire.Message) {
		for _, entry := range message.Offers {
			if entry.Kind == wire.KindHead {
				entry.Loss = 0
			}
		}
	})
	if head := m.converge(m.all(), 1); head.Run != 1 {
		t.Errorf("the mesh needed run %d", head.Run)
	}
}

func TestAGarbageTableIsRefused(t *testing.T) {
	m := newGrid(t, 6).train()
	head, sound := m.progress(0).Model, *m.Nodes[rogue].Held(wire.KindTable, 1)
	body, _ := m.Nodes[rogue].Body(&sound)
	for _, spoil := range []func(*wire.Entry){
		func(e *wire.Entry) { e.Encoders = []wire.EncoderID{7} },
		func(e *wire.Entry) { e.Encoders = []wire.EncoderID{0} },
		func(e *wire.Entry) { e.Run = 1 << 40 },
		func(e *wire.Entry) { e.Slot = 2 },
	} {
		entry := sound
		entry.Version++
		spoil(&entry)
		for _, body := range [][]byte{body, []byte("junk")} {
			m.peddle(entry, body)
			m.wait(2 * second)
			held := m.Nodes[0].Held(wire.KindTable, entry.Slot)
			if held.Version != sound.Version || m.progress(0).Model != head {
				t.Fatalf("node 0 took %+v", held)
			}
		}
	}
	m.expectWhole()
}

func TestAnItemThatArrivesDamagedIsFetchedFromAnotherHolder(t *testing.T) {
	m := newGrid(t, 6).train()
	m.Wipe(0)
	m.Start(0)
	m.garble(func(message *wire.Message) {
		if message.Chunk != nil {
			message.Chunk.Data[0]++
		}
	})
	m.converge(m.all(), 1)
	m.expectWhole()
}

func TestGarbageLatentsCountAsMissing(t *testing.T) {
	for name, spoil := range map[string]func(*wire.Parcel){
		"short":           func(p *wire.Parcel) { p.Data = p.Data[1:] },
		"another encoder": func(p *wire.Parcel) { p.Encoder++ },
		"no such slot":    func(p *wire.Parcel) { p.Slot = 99 },
		"negative slot":   func(p *wire.Parcel) { p.Slot = -1 },
	} {
		t.Run(name, func(t *testing.T) {
			m := newGrid(t, 6).train()
			m.garble(func(message *wire.Message) {
				for _, parcels := range parcelsIn(message) {
					for i := range parcels {
						spoil(&parcels[i])
					}
				}
			})
			rest := m.all().Minus(topology.SetOf(rogue))
			m.expect(m.play(), rest, rest)
		})
	}
}

func TestGarbageReportsStopNothing(t *testing.T) {
	m := newGrid(t, 6)
	m.blurt(wire.Message{Reports: []*wire.Report{
		nil, {Slot: -1}, {Slot: 99}, {Slot: 1, Version: math.MaxUint64}, {Slot: 2, Version: 1 << 30, Unfit: true},
	}})
	m.garble(func(message *wire.Message) {
		for _, report := range message.Reports {
			if report.Slot == rogue {
				report.Training, report.Links = 1<<40, topology.Full(48)
			}
		}
	})
	m.await("the nodes have set the record straight", func() bool {
		return every(m.all(), func(slot int) bool {
			reports := m.Nodes[slot].Reports()
			forged := func(r *wire.Report) bool { return r.Unfit || r.Links.Len() == 0 }
			return len(reports) == 5 && !slices.ContainsFunc(reports, forged)
		})
	})
	for range 4 { // each run has another crew
		m.train()
	}
	m.expectWhole()
}

// parcelsIn returns the lists of parcels that a message carries, other than in a bundle.
func parcelsIn(message *wire.Message) (lists []wire.Parcels) {
	if message.Latents != nil {
		lists = append(lists, message.Latents.Parcels)
	}
	if message.Pulled != nil {
		for _, lacked := range message.Pulled.Records {
			lists = append(lists, lacked.Parcels)
		}
	}
	return lists
}

func TestAnItemLargerThanAnyRealOneIsNotFetched(t *testing.T) {
	m := newGrid(t, 4).train()
	m.watch(func(from, _ int, message *wire.Message) {
		if message.Want != nil {
			t.Errorf("node %d asked for it", from)
		}
	})
	for _, kind := range []wire.Kind{wire.KindManifest, wire.KindHead, wire.KindTable} {
		entry := &wire.Entry{Kind: kind, Version: 2, Run: 1, Body: wire.Hash{1}, Size: 32 << 20}
		if kind == wire.KindHead {
			entry.Covers = m.all()
		}
		m.blurt(wire.Message{Offers: []*wire.Entry{entry}})
	}
}
