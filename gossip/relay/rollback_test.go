package relay_test

import (
	"crypto/ed25519"
	"testing"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

func (o *operator) installed(slot int) (wire.Item, *relay.Model) {
	entry := o.Nodes[slot].Held(wire.KindHead, 0)
	body, err := o.Nodes[slot].Body(entry)
	o.must(err)
	model, err := relay.DecodeModel(body)
	o.must(err)
	return wire.Item{Entry: *entry, Body: body}, model
}

// teach gives every node so many rows, with their labels shifted, and trains.
func (o *operator) teach(rows, mislabel int) {
	for _, data := range o.data {
		data.rows, data.mislabel = rows, mislabel
	}
	o.train()
}

func TestARollbackOutlastsRestartsIslandsAndLaterHeads(t *testing.T) {
	o := newSignedGrid(t, 4)
	o.Crash(3)
	o.train()
	good, model := o.installed(0)
	if skill := model.Validation.Skill; !skill.Learned || skill.Score < 0.7 || skill.Baseline != 1.0/classes {
		t.Fatalf("the first head has %+v", skill)
	}

	// Two more runs refit the encoders twice, so that no table has those that the good head reads.
	o.Start(3)
	o.teach(400, 1)
	_, model = o.installed(0)
	if v := model.Validation; v.Skill.Learned || v.Parent == nil || v.Parent.Score < 0.7 || v.Contradicts < 0.7 {
		t.Fatalf("the mislabelled head has %+v", v)
	}
	o.teach(800, 1)
	bad, _ := o.installed(0)

	version := bad.Entry.Version + 1
	for _, key := range []ed25519.PrivateKey{o.drone, o.Configs[1].Key} {
		if o.Nodes[0].Accept(wire.Item{Entry: good.Entry.Choose(key, version, 0), Body: good.Body}) == nil {
			t.Fatal("a key that is not the operator's rolled the mesh back")
		}
	}
	o.split(topology.SetOf(0, 1))
	o.must(o.Nodes[0].Accept(wire.Item{Entry: good.Entry.Choose(o.key, version, 0), Body: good.Body}))
	o.wait(5 * second)
	for slot := range o.Nodes {
		o.Crash(slot)
		o.Start(slot)
	}
	o.must(o.Nodes[0].Accept(bad))
	o.split(nil)
	o.wait(30 * second)
	for slot := range o.Nodes {
		if p := o.progress(slot); p.Model != good.Entry.Body || p.Phase != wire.Idle {
			t.Fatalf("node %d has head %s in phase %q, want %s", slot, p.Model, p.Phase, good.Entry.Body)
		}
	}
	o.expect(o.play(), o.all(), topology.SetOf(0, 1, 2))

	o.teach(800, 0)
	o.must(o.Nodes[0].Accept(bad))
	o.expectWhole()
}
