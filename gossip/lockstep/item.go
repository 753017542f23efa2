package lockstep

import (
	"cmp"
	"errors"
	"slices"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// partFormat is the version of a part item's body.
const partFormat = 1

// partBody is the item in which a node keeps what it has learned. It spreads like any item, so a replacement device
// gets it back from its neighbours.
type partBody struct {
	Format int `cbor:"1,keyasint"`
	// Finished is what the node answers with, and Checkpoint is from a later run that is still in progress.
	Finished   *savedPart `cbor:"2,keyasint,omitempty"`
	Checkpoint *savedPart `cbor:"3,keyasint,omitempty"`
}

// savedPart is a part, with all that is needed to rebuild it.
type savedPart struct {
	Run uint64 `cbor:"1,keyasint"`
	// Lineage is the same for parts that were trained in one run on the same rows.
	Lineage wire.Hash `cbor:"2,keyasint"`
	// Slots and Neighbours describe the mesh as it was when the run began. They fix the shapes of the nets.
	Slots      int   `cbor:"3,keyasint"`
	Neighbours []int `cbor:"4,keyasint,omitempty"`
	// Partners are the neighbours that took part in the run. The part would misread the others' latents.
	Partners topology.Set `cbor:"5,keyasint,omitempty"`
	// Covers has the nodes that pooled their losses after the last epoch, and Loss is the best epoch's mean loss.
	Covers topology.Set `cbor:"6,keyasint,omitempty"`
	Loss   float64      `cbor:"7,keyasint,omitempty"`
	// Step is the next one to take.
	Step  int    `cbor:"8,keyasint,omitempty"`
	Model []byte `cbor:"9,keyasint"`
	// Width is that of the readings that the part takes.
	Width int `cbor:"10,keyasint"`
}

// plan returns the resolved plan that a part is trained under. Of the graph it has only this node's neighbours.
func (p *protocol) plan(saved *savedPart, order wire.Order) (Plan, error) {
	self := p.mesh.Self()
	stranger := func(slot int) bool { return slot < 0 || slot >= saved.Slots || slot == self }
	if saved.Slots <= self || saved.Slots > topology.MaxNodes || saved.Step < 0 || saved.Width < 0 ||
		saved.Width > len(saved.Model) || len(saved.Neighbours) >= saved.Slots ||
		slices.ContainsFunc(saved.Neighbours, stranger) {
		return Plan{}, errors.New("the part is for another mesh")
	}
	plan := p.Plan
	plan.Graph, plan.Positions = make(topology.Graph, saved.Slots), make([]topology.Point, saved.Slots)
	plan.Graph[self] = saved.Neighbours
	copy(plan.Positions, p.mesh.Positions())
	plan.Seed += saved.Run - 1
	plan.Epochs, plan.Effort = cmp.Or(order.Epochs, plan.Epochs), cmp.Or(order.Effort, plan.Effort)
	return plan.resolve()
}

// load rebuilds a finished part.
func (p *protocol) load(saved *savedPart) (*part, error) {
	plan, err := p.plan(saved, wire.Order{})
	if err != nil {
		return nil, err
	}
	return unmarshalPart(plan, p.mesh.Self(), saved.Width, saved.Model)
}
