package relay_test

import (
	"crypto/ed25519"
	"math"
	"slices"
	"testing"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/topology"
)

func newSignedGrid(t *testing.T, nodes int) *operator { return newOperator(newGrid(t, nodes), 1) }

// forge has the rogue offer an item under its own signature, and serve it to whoever asks.
func (o *operator) forge(entry wire.Entry, body []byte, author int, epoch uint64) {
	entry.Body, entry.Size = wire.HashOf(body), len(body)
	entry.SignAsNode(o.Configs[rogue].Key, author, epoch)
	o.peddle(entry, body)
	o.wait(2 * second)
}

// headOf returns the entry and the body of a node's head, with its header edited.
func (o *operator) headOf(slot int, edit func(*relay.Header)) (wire.Entry, []byte) {
	entry := *o.Nodes[slot].Held(wire.KindHead, 0)
	body, err := o.Nodes[slot].Body(&entry)
	o.must(err)
	model, err := wire.Unmarshal[struct {
		Header relay.Header `cbor:"1,keyasint"`
		Head   []byte       `cbor:"2,keyasint"`
	}](body)
	o.must(err)
	edit(&model.Header)
	entry.Version, entry.Run, entry.Loss = model.Header.Run, model.Header.Run, model.Header.Loss
	return entry, wire.Marshal(model)
}

func TestAMemberCannotForgeWhatOthersMustSign(t *testing.T) {
	o := newSignedGrid(t, 6).train()
	before := o.Nodes[0].Entries()

	const lastRun = wire.MaxRun - 1
	order := wire.Marshal(wire.Order{Run: lastRun})
	o.forge(wire.Entry{Kind: wire.KindOrder, Version: lastRun}, order, rogue, 0)
	o.peddle(wire.Entry{Kind: wire.KindOrder, Version: lastRun}, order)
	o.peddle(wire.SignAsSink(o.drone, wire.KindOrder, lastRun, order).Entry, order)
	o.peddle(wire.SignAsSink(o.Configs[rogue].Key, wire.KindLabels, 1, []byte("lies")).Entry, []byte("lies"))

	table := *o.Nodes[rogue].Held(wire.KindTable, 1)
	body, _ := o.Nodes[rogue].Body(&table)
	o.forge(table, body, rogue, 1)
	o.forge(table, body, 1, 1)

	head, body := o.headOf(rogue, func(h *relay.Header) { h.Run = 2 + wire.MaxOwnRuns })
	o.forge(head, body, rogue, 0)
	head, body = o.headOf(rogue, func(h *relay.Header) { h.Loss = 0 })
	o.forge(head, body, 0, 0)
	o.forge(head, body, rogue, 1)

	if after := o.Nodes[0].Entries(); !slices.Equal(after, before) {
		t.Fatalf("node 0 went from %d items to %d, or replaced one", len(before), len(after))
	}
	o.Crash(rogue)
	o.train().expectWhole()
}

func TestRevokingOrReplacingAStolenDeviceAndTrainingAgainMendsTheMesh(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		o := newSignedGrid(t, 6).train()

		// The thief publishes the best head that the mesh will take, a table that nothing could outrank, and a report
		// that silences another node for good.
		head, body := o.headOf(rogue, func(h *relay.Header) { h.Run, h.Loss = 1+wire.MaxOwnRuns, 0 })
		o.forge(head, body, rogue, 0)
		stolen := o.converge(o.all(), head.Run).Model
		o.blurt(wire.Message{Reports: []*wire.Report{{Slot: 1, Version: math.MaxUint32, Unfit: true}}})
		o.wait(second)
		o.Crash(rogue)

		if replaced {
			o.replace(rogue)
		} else {
			o.folder = o.sign(func(draft *manifest.Manifest) { draft.Nodes[rogue].Revoked = true }, o.folder)
			o.announce(0, o.folder)
		}
		o.awaitManifest()
		o.train().expectWhole()
		if mended := o.Nodes[0].Held(wire.KindHead, 0); mended.Body == stolen || mended.Epoch != 1 {
			t.Errorf("replaced %t: the mesh holds %+v", replaced, mended)
		}
	}
}

func TestAReplacementGetsWhatItsPredecessorSignedAndRefitsAtTheNextOrder(t *testing.T) {
	o := newSignedGrid(t, 6).train()
	head := o.Nodes[0].Held(wire.KindHead, 0)
	encoder := o.Nodes[0].Held(wire.KindTable, head.Author).Encoders[0]
	o.replace(head.Author)
	o.awaitManifest()
	if got := o.converge(o.all(), 1).Model; got != head.Body {
		t.Errorf("the mesh trained head %s to replace %s", got, head.Body)
	}
	o.wait(second)
	o.expectWhole()

	// The old device may have been stolen, so its encoder is not trusted once the new one can fit its own.
	o.data[head.Author].rows += 10
	if o.train().Nodes[0].Held(wire.KindTable, head.Author).Encoders[0] == encoder {
		t.Error("the replacement kept its predecessor's encoder")
	}
}

func TestLabelsSurviveTheWipingOfTheNodeThatTookThem(t *testing.T) {
	o := newSignedGrid(t, 4)
	first, err := o.label(0, o.home, 100)
	o.must(err)
	o.Settle()
	o.Wipe(0)
	o.split(topology.SetOf(0))
	o.Start(0)
	later, err := o.label(0, o.home, 200)
	o.must(err)
	o.split(nil)
	o.await("all hold both batches", func() bool {
		return every(o.all(), func(slot int) bool { return o.holds(slot, first) && o.holds(slot, later) })
	})
}

func (m *mesh) holds(slot int, entry wire.Entry) bool {
	return slices.ContainsFunc(m.Nodes[slot].Entries(), func(held *wire.Entry) bool { return held.Body == entry.Body })
}

func TestANewManifestDoesNotDisturbARunInProgress(t *testing.T) {
	for name, edit := range map[string]func(*manifest.Manifest){
		"a setting": func(draft *manifest.Manifest) { draft.StoreMB++ },
		"a new sink": func(draft *manifest.Manifest) {
			key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
			draft.Sinks = append(draft.Sinks, manifest.Sink{Name: "third", Key: public(key)})
		},
		"a cut link": func(draft *manifest.Manifest) {
			draft.Nodes[0].Neighbours, draft.Nodes[1].Neighbours = []string{"n3"}, []string{"n2", "n4"}
		},
	} {
		o := newSignedGrid(t, 6)
		o.JobTime = 4
		run := o.order(0)
		trainer := o.reach(wire.Training, 0.5)
		o.folder = o.sign(edit, o.folder)
		o.announce(0, o.folder)
		o.await("the run is over", func() bool {
			o.follow()
			if p := o.progress(trainer); p.Run < run && (p.Phase != wire.Training || p.Done < 0.5) {
				t.Fatalf("%s set the trainer back to %+v", name, p)
			}
			return o.agreed(o.all())
		})
		o.awaitManifest()
		o.expectWhole()
	}
}

func TestItemsFromBeforeSignaturesAreKeptAndSpreadAgain(t *testing.T) {
	m := newGrid(t, 4).train()
	head := m.progress(0).Model
	o := newOperator(m, 1)
	o.Wipe(0)
	o.Start(0)
	o.await("the wiped node has the head", func() bool { return o.progress(0).Model == head })
	o.converge(o.all(), 1)
	o.wait(second)
	o.expectWhole()
	o.train().expectWhole()
}

func TestAWipedNodeGetsYearsOfLabelsInMessagesOfBoundedSize(t *testing.T) {
	o := newSignedGrid(t, 2)
	o.Wipe(1)
	const batches = 600
	for range batches {
		_, err := o.label(0, o.home, trainingRows)
		o.must(err)
	}
	o.watch(func(_, _ int, message *wire.Message) {
		if size := len(wire.Marshal(message)); size > 64<<10 {
			t.Errorf("a message has %d bytes", size)
		}
	})
	o.Start(1)
	o.await("it has them all", func() bool { return len(o.Nodes[1].Entries()) == batches })
}

func TestAStolenMemberCannotHoldUpItsRevocationWithAFalseOffer(t *testing.T) {
	o := newOperator(newMesh(t, "complete", 5, 1), 1).train()
	o.follow()
	o.garble(func(message *wire.Message) { message.Chunk = nil })
	neverServed := &wire.Entry{Kind: wire.KindManifest, Version: wire.MaxRun - 1, Size: wire.MaxOffer}
	o.blurt(wire.Message{Offers: []*wire.Entry{neverServed}})
	o.folder = o.sign(func(m *manifest.Manifest) { m.Nodes[rogue].Revoked = true }, o.folder)
	o.announce(0, o.folder)
	o.await("a neighbour of the thief has the revocation", func() bool {
		o.blurt(wire.Message{Offers: []*wire.Entry{neverServed}})
		held := o.Nodes[1].Held(wire.KindManifest, 0)
		return held != nil && held.Version == o.folder.Rank()
	})
}
