package relay_test

import (
	"bytes"
	"compress/flate"
	"crypto/ed25519"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// site is training data that changes as a live mesh's does. One sample in ten is held.
type site struct {
	// labelled is the number of samples that have a label, and corrected overrides some of their labels.
	labelled  int
	corrected map[int64]float32
	// recorded returns whether a node has a reading for a sample, and edit changes that reading. Both may be nil.
	recorded func(slot int, sample int64) bool
	edit     func(slot int, sample int64, values []float32)
}

// device is one node's view of a site.
type device struct {
	*site
	slot int
}

func (d device) Examples() (samples []int64, r learner.Readings, err error) {
	r.Width = columns
	for sample := range int64(d.labelled) {
		if d.recorded != nil && !d.recorded(d.slot, sample) {
			continue
		}
		values := readings(d.slot, sample, 1).Values
		if d.edit != nil {
			d.edit(d.slot, sample, values)
		}
		samples, r.Values = append(samples, sample), append(r.Values, values...)
	}
	return samples, r, nil
}

func (s *site) Labels(samples []int64) (targets []float32, held []bool, err error) {
	for _, sample := range samples {
		target, corrected := s.corrected[sample]
		switch {
		case sample >= int64(s.labelled):
			target = float32(math.NaN())
		case !corrected:
			target = float32(class(sample))
		}
		targets, held = append(targets, target), append(held, sample%10 == 0)
	}
	return targets, held, nil
}

// newSite returns a mesh that learns from a site, with the default recipe unless adjust changes it.
func newSite(t *testing.T, kind string, nodes int, s *site, adjust func(*relay.Method)) *mesh {
	method := relay.Method{Recipe: learner.Recipe{Task: learner.Task{Classes: classes}, Nodes: nodes, Latent: 4,
		Seed: 1}}
	if adjust != nil {
		adjust(&method)
	}
	configs := meshConfigs(t, kind, nodes)
	for slot := range configs {
		configs[slot].Method, configs[slot].Data, configs[slot].Chunk = method, device{s, slot}, 0
	}
	m := &mesh{Net: memnet.New(configs, memnet.Weather{}, 1), t: t, graph: configs[0].Graph, next: firstTest}
	m.wait(3 * second)
	return m
}

// playSite plays new samples as the site's sensors now read them.
func (m *mesh) playSite(s *site) wire.Span {
	m.t.Helper()
	first := m.next
	span := m.begin(200, func(slot int, r learner.Readings) {
		for row := 0; s.edit != nil && row < r.Len(); row++ {
			s.edit(slot, first+int64(row), r.Slice(row, row+1).Values)
		}
	})
	m.settle(span)
	return span
}

func (m *mesh) model(slot int) *relay.Model {
	model, _ := relay.Installed(m.Nodes[slot])
	return model
}

func TestAWeakLateJoinerIsReallyLearned(t *testing.T) {
	const joiner = 5
	s := &site{labelled: 1000, edit: func(slot int, sample int64, values []float32) {
		rng := rand.New(rand.NewPCG(uint64(sample), 99))
		for i := 0; slot == joiner && i < len(values); i++ {
			values[i] += float32(rng.NormFloat64())
		}
	}}
	for seed := range uint64(4) {
		m := newSite(t, "grid", 6, s, func(method *relay.Method) { method.Recipe.Seed = 100 * seed })
		m.Crash(joiner)
		m.train()
		m.Start(joiner)
		m.converge(m.all(), 2)
		m.split(topology.SetOf(joiner))
		span := m.playSite(s)
		if got := accuracy(span, m.answers(joiner, span)); got < 0.45 {
			t.Errorf("seed %d: alone, the joiner has accuracy %.2f, and chance is 0.33", seed, got)
		}
	}
}

func TestANodeWithNothingToLearnFromIsNotHeardAndStartsOneRunOnly(t *testing.T) {
	const idle = 3
	s := &site{labelled: 300, recorded: func(slot int, sample int64) bool { return slot != idle || sample%10 == 0 }}
	m := newSite(t, "complete", 4, s, nil)
	m.Crash(idle)
	rest := m.train().running()
	m.Start(idle)
	m.converge(rest, 2)
	m.wait(60 * second)
	if head := m.progress(idle); head.Run != 2 || head.Phase != wire.Idle || !head.Covers.Equal(rest) {
		t.Errorf("with only held rows from one node, the mesh came to %+v", head)
	}
	m.expect(m.play(), m.all(), rest)
}

func TestLabellingNewConditionsAndTrainingAgainEndsTheWarning(t *testing.T) {
	for _, c := range []struct {
		shifted topology.Set
		warning string
		newRows int
	}{
		{topology.Full(6), wire.WarnDrift, 400},
		{topology.Full(6), wire.WarnDrift, 100},
		{topology.SetOf(5), wire.WarnOutOfRange, 100},
	} {
		t.Run(fmt.Sprint(c.warning, c.newRows), func(t *testing.T) {
			s := &site{labelled: 1000, edit: func(slot int, sample int64, values []float32) {
				for i := 0; sample >= 1000 && c.shifted.Has(slot) && i < len(values); i++ {
					values[i] += 1000
				}
			}}
			m := newSite(t, "grid", 6, s, nil).train()
			m.playSite(s)
			if !m.warns(5, c.warning) {
				t.Fatal("the shift gave no warning")
			}
			s.labelled += c.newRows
			m.expect(m.train().playSite(s), m.all(), m.all())
			if m.warns(5, wire.WarnDrift) || m.warns(5, wire.WarnOutOfRange) {
				t.Error("the warning outlived the training")
			}
			m.expectWhole() // The old conditions are not forgotten.
		})
	}
}

func TestAReplacementDeviceAddsItsRowsToThoseItInherits(t *testing.T) {
	const replaced = 3
	for _, offset := range []float32{0, 1000} {
		s := &site{labelled: 1000}
		m := newSite(t, "complete", 4, s, nil).train()
		encoder := m.model(0).Encoder(replaced)
		s.recorded = func(slot int, sample int64) bool { return slot != replaced || sample >= 1000 }
		s.edit = func(slot int, _ int64, values []float32) {
			for i := 0; slot == replaced && i < len(values); i++ {
				values[i] += offset
			}
		}
		m.Wipe(replaced)
		m.Start(replaced)
		m.converge(m.all(), 1)
		s.labelled += 200
		m.expect(m.train().playSite(s), m.all(), m.all())

		// A device that reads as the old one did goes on with its encoder and its latents. Another starts afresh.
		rows, kept := m.Nodes[0].Held(wire.KindTable, replaced).Rows, m.model(0).Encoder(replaced) == encoder
		if want := map[bool]int{true: 1200, false: 200}[offset == 0]; rows != want || kept != (offset == 0) {
			t.Errorf("offset %v: the table has %d rows, want %d; the encoder was kept: %t", offset, rows, want, kept)
		}
	}
}

func TestAFewCorrectedLabelsAlwaysCount(t *testing.T) {
	rare := func(sample int64) bool { return sample > 500 && sample <= 505 }
	for seed := range uint64(4) {
		s := &site{labelled: 600, corrected: map[int64]float32{}, edit: func(_ int, sample int64, values []float32) {
			if rare(sample) {
				copy(values, novelReading)
			}
		}}
		m := newSite(t, "complete", 4, s, func(method *relay.Method) { method.Recipe.Seed = 100 * seed })
		for _, label := range []int{0, 2, 1} {
			for sample := int64(501); rare(sample); sample++ {
				s.corrected[sample] = float32(label)
			}
			span := m.train().begin(1, func(_ int, r learner.Readings) { copy(r.Values, novelReading) })
			m.settle(span)
			if outputs := m.answers(0, span).Outputs; outputs[label] != slices.Max(outputs) {
				t.Errorf("seed %d: five rows were labelled %d, and the answer is %v", seed, label, outputs)
			}
		}
	}
}

func TestAWorseHeadDoesNotReplaceItsParent(t *testing.T) {
	s := &site{labelled: 500}
	m := newSite(t, "grid", 6, s, nil).train()
	parent := m.model(0)
	s.labelled *= 2 // New encoders make the head start afresh, and it is given almost no time.
	if err := m.Nodes[0].Train(wire.Order{Run: 2, Effort: 0.001}); err != nil {
		t.Fatal(err)
	}
	m.converge(m.all(), 2)
	if after := m.model(0); after.Run != 2 || !bytes.Equal(after.Head.Marshal(), parent.Head.Marshal()) {
		t.Errorf("run %d replaced the parent's weights", after.Run)
	}
	m.expectWhole()
}

func TestACraftedTableTakesLittleOfATrainersMemory(t *testing.T) {
	const liar = 3
	m := newSite(t, "complete", 4, &site{labelled: 300}, nil).train()

	// A few kilobytes claim as many rows as a table may have.
	var bomb bytes.Buffer
	w, _ := flate.NewWriter(&bomb, flate.BestSpeed)
	for range 4 * gossip.MaxExamples >> 20 {
		_, _ = w.Write(make([]byte, 1<<20))
	}
	_ = w.Close()
	encoder := []byte("no encoder")
	entry := wire.Entry{Slot: liar, Version: 9, Run: 1, Encoders: []wire.EncoderID{wire.EncoderIDOf(encoder)}}
	body := wire.Marshal(map[int]any{
		1: 2, 2: binary.AppendUvarint([]byte{1}, gossip.MaxExamples),
		3: []map[int][]byte{{1: encoder, 5: bomb.Bytes()}}, 4: wire.HashOf(wire.Marshal(entry)),
	})
	entry.Kind = wire.KindTable

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := m.Nodes[liar].Publish(entry, body); err != nil {
		t.Fatal(err)
	}
	m.converge(m.all(), 2)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 24 {
		t.Errorf("the run allocated %d MiB in all", allocated)
	}
}

// storedItems is the catalogue of one of three nodes, with float32 model files. Its head names node 2's encoder, but
// has no weights for it.
//
//go:embed testdata/float32-items.cbor
var storedItems []byte

func TestStoredItemsAnswerAndTrainOn(t *testing.T) {
	items, err := wire.Unmarshal[[]struct {
		Entry *wire.Entry
		Body  []byte
	}](storedItems)
	if err != nil {
		t.Fatal(err)
	}
	m := newMesh(t, "complete", 3, 1)
	m.Stepped = true
	for slot := range m.Nodes {
		m.Wipe(slot)
		for _, item := range items {
			if err := m.Stores[slot].Keep(item.Entry, item.Body); err != nil {
				t.Fatal(err)
			}
		}
		m.Start(slot)
	}
	m.wait(3 * second)
	stored := m.model(0)
	m.expect(m.play(), m.all(), topology.SetOf(0, 1))

	m.Stepped = false
	m.Step(m.all())
	m.converge(m.all(), stored.Run+1)
	m.expectWhole()
	if m.train().model(0).Encoder(0) != stored.Encoder(0) {
		t.Error("a stored encoder was not kept")
	}
	m.expectWhole()
}

func TestTrainingAfterAKeyIsRetiredKeepsNothingThatTheKeyMayHaveMade(t *testing.T) {
	const stolen = 3
	key := func(seed int) ed25519.PrivateKey {
		return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(seed)}, ed25519.SeedSize))
	}
	public := func(seed int) ed25519.PublicKey { return key(seed).Public().(ed25519.PublicKey) }
	m, operator := newSite(t, "complete", 4, &site{labelled: 300}, nil), 9
	keys := wire.Keyring{Operator: public(operator),
		Nodes: []ed25519.PublicKey{public(0), public(1), public(2), public(3)}}
	// train restarts the nodes under some keys, and has the operator order a run.
	train := func(keys wire.Keyring, run uint64) {
		for slot := range m.Nodes {
			m.Crash(slot)
			m.Configs[slot].Keys, m.Configs[slot].Key = &keys, key(slot+10*len(keys.Retired[slot]))
			m.Start(slot)
		}
		m.wait(3 * second)
		order := wire.SignAsSink(key(operator), wire.KindOrder, run, wire.Marshal(wire.Order{Run: run}))
		if err := m.Nodes[0].Accept(order); err != nil {
			t.Fatal(err)
		}
		m.converge(m.all(), run)
	}

	// The thief's encoder is fitted on readings that say nothing of the scene.
	honest := m.Configs[stolen].Data
	m.Configs[stolen].Data = device{slot: stolen, site: &site{labelled: 300, edit: func(_ int, at int64, v []float32) {
		copy(v, readings(stolen, at+1, 1).Values)
	}}}
	train(keys, 1)
	planted := m.model(0).Encoder(stolen)

	keys.Nodes = append(slices.Clone(keys.Nodes[:stolen]), public(10+stolen))
	keys.Retired, keys.Epoch = map[int][]ed25519.PublicKey{stolen: {public(stolen)}}, 1
	m.Wipe(stolen)
	m.Configs[stolen].Data = honest
	train(keys, 2)
	if model := m.model(0); model.Encoder(stolen) == planted || model.Parent != (wire.Hash{}) {
		t.Errorf("the head reads encoder %d, the thief's was %d, and its parent is %s",
			model.Encoder(stolen), planted, model.Parent)
	}
	m.expectWhole()
}
