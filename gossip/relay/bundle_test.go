package relay_test

import (
	"testing"

	"patchwork/gossip/wire"
)

func TestALiveSampleCrossesEachLinkOfAGridInOneMessage(t *testing.T) {
	m := newGrid(t, 16).train()
	m.wait(3 * second)
	messages := 0
	m.watch(func(_, _ int, message *wire.Message) {
		if message.Latents != nil {
			messages++
		}
	})
	span := m.begin(1, nil)
	if took := m.settle(span); took > 0 || messages != 48 || !m.heard(span, m.all(), m.all()) {
		t.Errorf("it took %d ticks and %d messages, want none and one for each of the 48 directed links", took, messages)
	}
}

func TestBundlesNeverWaitForEachOtherOnARing(t *testing.T) {
	m := newMesh(t, "ring", 8, 1).train()
	m.wait(3 * second)
	span := m.begin(1, nil)
	if took := m.settle(span); took > 0 || !m.heard(span, m.all(), m.all()) {
		t.Errorf("it took %d ticks, want none", took)
	}
}
