package relay_test

import (
	"testing"

	"patchwork/gossip/memnet"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

func (m *mesh) tableCopies() (copies int) {
	for slot := range m.running().All() {
		for owner := range m.Nodes {
			if m.Nodes[slot].Held(wire.KindTable, owner) != nil {
				copies++
			}
		}
	}
	return copies
}

func TestALargeMeshSendsTablesOnlyTowardTheCrew(t *testing.T) {
	const nodes = 64
	m := newGrid(t, nodes).train()
	m.expectWhole()
	if copies := m.tableCopies(); copies > nodes*nodes/4 {
		t.Errorf("%d copies of %d tables", copies, nodes)
	}
}

func TestALargeMeshOutlivesItsCrew(t *testing.T) {
	m := newGrid(t, 36)
	m.Weather = memnet.Weather{Drop: 0.05, Delay: 1}
	const late = 35
	m.Crash(late)
	crew := m.train().progress(slots(m.running())[0]).Trainers

	// The next crew must gather the tables anew, those of the dead from their neighbours.
	for slot := range crew.All() {
		m.Crash(slot)
	}
	m.Start(late)
	island := m.graph.Islands(m.running())[0]
	head := m.converge(island, 2)
	if !head.Covers.Equal(m.all()) {
		t.Errorf("the head covers %v, want all", head.Covers)
	}
	holds := func(head wire.Progress) (tables int) {
		for slot := range crew.All() {
			if m.Nodes[slots(head.Trainers)[0]].Held(wire.KindTable, slot) != nil {
				tables++
			}
		}
		return tables
	}
	if holds(head) != crew.Len()-1 {
		t.Fatalf("the new crew has %d tables of the dead, want all but that of the one whose neighbours died with it",
			holds(head))
	}

	// When that one is back, the head learns from it again.
	for slot := range crew.All() {
		m.Start(slot)
	}
	head = m.converge(m.all(), 3)
	if holds(head) != crew.Len() {
		t.Errorf("run 3 had %d tables of the old crew, want all", holds(head))
	}

	// A replacement gets its encoder from a neighbour.
	m.Weather = memnet.Weather{}
	m.Wipe(late)
	m.Start(late)
	m.converge(m.all(), 3)
	m.expect(m.play(), topology.SetOf(late), m.all())
}

func TestTablesStayPutWhileNoRunIsDue(t *testing.T) {
	m := newGrid(t, 49).train()
	before := m.tableCopies()
	for slot := range m.Nodes {
		m.Crash(slot)
	}
	for slot := range m.Nodes { // so slowly that each passing island picks a crew
		m.Start(slot)
		m.wait(3 * second / 2)
	}
	m.converge(m.all(), 1)
	if after := m.tableCopies(); after != before {
		t.Errorf("a restart took the copies of tables from %d to %d", before, after)
	}
}

func TestANewCrewGetsEveryTableToFoldInALateNode(t *testing.T) {
	m := newGrid(t, 36)
	const late = 35
	m.Crash(late)
	for slot := range m.train().progress(0).Trainers.All() {
		m.Crash(slot)
	}
	m.wait(10 * second)
	m.Start(late)
	first := slots(m.running())[0]
	took := m.await("the late node is covered", func() bool { return m.progress(first).Covers.Has(late) })
	if took > 30*second {
		t.Errorf("the crew waited %d s for tables", took/second)
	}
}

func TestOneHeadCrossesALargeMesh(t *testing.T) {
	m, heads := newGrid(t, 36), map[wire.Hash]bool{}
	m.Tamper = func(from, _ int, message *wire.Message) *wire.Message {
		if head := m.Nodes[from].Held(wire.KindHead, 0); head != nil {
			heads[head.Body] = true
		}
		return message
	}
	m.train()
	if len(heads) != 1 {
		t.Errorf("%d heads were installed", len(heads))
	}
}

func TestALargeMeshOutlivesTheTrainerWhoseTurnIsFirst(t *testing.T) {
	m, first := newGrid(t, 36), -1
	m.Tamper = func(from, _ int, message *wire.Message) *wire.Message {
		if first < 0 && m.Nodes[from].Held(wire.KindHead, 0) != nil {
			first = from
		}
		if from == first {
			return nil
		}
		return message
	}
	if err := m.Nodes[0].Train(wire.Order{Run: 1}); err != nil {
		t.Fatal(err)
	}
	if !m.Until(timeLimit, func() bool { return first >= 0 }) {
		t.Fatal("no head was offered")
	}
	m.Crash(first)
	m.converge(m.running(), 1)
}
