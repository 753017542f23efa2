package average

import (
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/topology"
)

const (
	// maxShareRows caps the weight that a partner may claim in the mean.
	maxShareRows = gossip.MaxExamples
	// keptShares is how many rounds of one partner a node remembers: it may be one
	// round ahead, and its next may be half way here.
	keptShares = 3
	// shareWindow is how many chunks leave unasked: 4 MB, so that the shares of three
	// rounds fit a link's queue. The receiver asks for one more as each arrives.
	shareWindow = 64
)

// share is a node's weights after a round, as far as they have arrived.
type share struct {
	wire.Share
	parts   [][]byte
	missing int
	// grew is when the last chunk came.
	grew gossip.Ticks
	// judged is whether rejoin has looked at it.
	judged bool
}

func (s *share) send(n *gossip.Mesh, to, met int) {
	for part := range min(len(s.parts), shareWindow) {
		s.sendPart(n, to, met, part)
	}
}

func (s *share) sendPart(n *gossip.Mesh, to, met, part int) {
	chunk := s.Share
	chunk.Met, chunk.Part, chunk.Parts, chunk.Data = met, part, len(s.parts), s.parts[part]
	n.Send(to, &wire.Message{Share: &chunk})
}

// Inbox holds the last few shares of each neighbour. It outlives a run, since a
// partner's first share can come before this node has started.
type Inbox struct {
	bySlot map[int][]*share
	// own has this node's last two, since a partner may still be pulling the older.
	own [2]*share
}

func (in *Inbox) keepOwn(s *share) { in.own = [2]*share{s, in.own[0]} }

func (in *Inbox) Receive(n *gossip.Mesh, from int, chunk *wire.Share) {
	if chunk.Parts == 0 {
		for _, s := range in.own {
			if s != nil && s.Lineage == chunk.Lineage && s.Round == chunk.Round && chunk.Part >= 0 && chunk.Part < len(s.parts) {
				s.sendPart(n, from, 0, chunk.Part)
			}
		}
		return
	}
	if chunk.Parts > wire.MaxItem/gossip.ChunkSize || chunk.Part < 0 || chunk.Part >= chunk.Parts || len(chunk.Data) == 0 || len(chunk.Data) > gossip.ChunkSize ||
		chunk.Round < 0 || !(chunk.Rows >= 0 && chunk.Rows <= maxShareRows && chunk.Work >= 0) {
		return
	}
	s := in.find(from, chunk.Lineage, chunk.Round)
	if s == nil {
		s = &share{Share: *chunk, parts: make([][]byte, chunk.Parts), missing: chunk.Parts}
		if in.bySlot == nil {
			in.bySlot = map[int][]*share{}
		}
		kept := append(in.bySlot[from], s)
		in.bySlot[from] = slices.Delete(kept, 0, max(0, len(kept)-keptShares))
	}
	if chunk.Part < len(s.parts) && s.parts[chunk.Part] == nil {
		s.parts[chunk.Part] = chunk.Data
		s.missing, s.Met, s.grew = s.missing-1, max(s.Met, chunk.Met), n.Now()
		if next := chunk.Part + shareWindow; next < len(s.parts) {
			n.Send(from, &wire.Message{Share: &wire.Share{Lineage: s.Lineage, Round: s.Round, Part: next}})
		}
	}
}

// arriving reports whether a share from one of some neighbours is still coming in,
// as a large one does for long after its round was trained.
func (in *Inbox) arriving(slots topology.Set, now gossip.Ticks) bool {
	for slot := range slots.All() {
		if slices.ContainsFunc(in.bySlot[slot], func(s *share) bool { return s.missing > 0 && now-s.grew < gossip.Silence }) {
			return true
		}
	}
	return false
}

func (in *Inbox) find(slot int, lineage wire.Hash, round int) *share {
	for _, s := range in.bySlot[slot] {
		if s.Lineage == lineage && s.Round == round {
			return s
		}
	}
	return nil
}

// round returns a neighbour's share of a round if all of it is here.
func (in *Inbox) round(slot int, lineage wire.Hash, round int) *share {
	if s := in.find(slot, lineage, round); s != nil && s.missing == 0 {
		return s
	}
	return nil
}

// partial reports whether only some of a neighbour's share of a round is here.
func (in *Inbox) partial(slot int, lineage wire.Hash, round int) bool {
	s := in.find(slot, lineage, round)
	return s != nil && s.missing > 0
}

// latest returns a neighbour's whole share of the highest round, or nil.
func (in *Inbox) latest(slot int, lineage wire.Hash) *share {
	var latest *share
	for _, s := range in.bySlot[slot] {
		if s.Lineage == lineage && s.missing == 0 && (latest == nil || s.Round > latest.Round) {
			latest = s
		}
	}
	return latest
}

// ForgetOthers drops the partners' shares, and keeps this node's own.
func (in *Inbox) ForgetOthers() { in.bySlot = nil }
