package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/topology"
)

// linkPatience is how long a command waits for nodes that have just started to
// find each other.
const linkPatience = 5 * time.Second

// Survey is what the nodes said at one moment. Its slices go by slot.
type Survey struct {
	Manifest *manifest.Manifest
	// Reached are the nodes that answered, and Status is what they said.
	Reached topology.Set
	Status  []*wire.StatusReply
	// Errors says why each of the others did not.
	Errors []error
	// Reports has each reached node's own, and for a node that was asked in vain,
	// what its island last heard from it. The rest are nil.
	Reports []*wire.Report
}

// Survey asks the given nodes how they are.
func (s *Sink) Survey(ctx context.Context, slots topology.Set) Survey {
	m := s.Folder.Manifest
	v := Survey{Manifest: m, Status: make([]*wire.StatusReply, len(m.Nodes)), Reports: make([]*wire.Report, len(m.Nodes))}
	v.Errors = s.inParallel(slots, func(slot int) (err error) {
		if v.Status[slot], err = s.status(ctx, slot, wire.Ask{}); err == nil {
			v.Status[slot] = s.offerTime(ctx, slot, v.Status[slot])
		}
		return err
	})
	for slot, status := range v.Status {
		if status != nil {
			v.Reached.Add(slot)
			v.Reports[slot] = &status.Node.Report
		}
	}
	unheard := m.Members().Minus(v.Reached)
	for slot := range v.Reached.All() {
		if island := v.Status[slot].Node.Island; island.Intersect(unheard).Len() > 0 {
			if status, err := s.status(ctx, slot, wire.Ask{Island: true}); err == nil {
				for _, report := range status.Others {
					if report != nil && unheard.Has(report.Slot) {
						v.Reports[report.Slot] = report
					}
				}
				unheard = unheard.Minus(island)
			}
		}
	}
	return v
}

func (s *Sink) status(ctx context.Context, slot int, ask wire.Ask) (*wire.StatusReply, error) {
	reply, err := s.call(ctx, s.peer(slot), wire.Request{Status: &ask})
	if err == nil && reply.Status == nil {
		err = errNoReply
	}
	return reply.Status, err
}

// Err says why no node answered, and is nil if any did.
func (v Survey) Err() error {
	if v.Reached.Len() > 0 {
		return nil
	}
	for slot, err := range v.Errors {
		switch name := v.Manifest.Nodes[slot].Name; {
		case errors.Is(err, context.Canceled):
			return err
		case errors.Is(err, p2p.ErrRefused):
			return fmt.Errorf("%s refuses this sink's key: it was revoked, or the node has not yet had the manifest that adds it", name)
		case errors.Is(err, p2p.ErrWrongKey):
			return fmt.Errorf("another mesh's daemon answers at the address of %s: stop it, or make this mesh with another --port", name)
		}
	}
	return ErrSilent
}

// ErrSilent is for nodes that do not answer, and give no reason.
var ErrSilent = errors.New(`no node answers: start the daemons with "patchwork up DIR", or come within their reach`)

// Alive returns the members that answered, or that a node which did is in touch with.
func (v Survey) Alive() topology.Set {
	var alive topology.Set
	for slot := range v.Manifest.Members().All() {
		if v.Reports[slot] != nil {
			alive.Add(slot)
		}
	}
	return alive
}

// Graph returns the manifest's links, less those between living nodes of which
// neither hears the other.
func (v Survey) Graph() topology.Graph {
	graph := v.Manifest.Graph()
	for a := range graph {
		graph[a] = slices.DeleteFunc(graph[a], func(b int) bool {
			return v.Reports[a] != nil && v.Reports[b] != nil && !v.Reports[a].Links.Has(b) && !v.Reports[b].Links.Has(a)
		})
	}
	return graph
}

// Trained returns the reached nodes that have a model.
func (v Survey) Trained() topology.Set {
	var trained topology.Set
	for slot := range v.Reached.All() {
		if v.Reports[slot].Model != (wire.Hash{}) {
			trained.Add(slot)
		}
	}
	return trained
}

// BestHead returns the best head that a reached node has, or nil.
func (v Survey) BestHead() (best *wire.Entry) {
	for slot := range v.Trained().All() {
		if head := v.Status[slot].Node.Head; head != nil && head.Beats(best, v.Manifest.Members()) {
			best = head
		}
	}
	return best
}

// ErrNotTrained is for a mesh that has no model yet.
var ErrNotTrained = errors.New(`the mesh is not trained: run "patchwork train DIR" first`)

// linked reports whether the reached nodes have found each other, know it, and
// have nothing left to fetch.
func (v Survey) linked() bool {
	graph := v.Manifest.Graph()
	for _, island := range graph.Islands(v.Reached) {
		for slot := range island.All() {
			node := v.Status[slot].Node
			if node.Fetching || !node.Island.Covers(island) ||
				slices.ContainsFunc(graph[slot], func(nb int) bool { return island.Has(nb) && !node.Report.Links.Has(nb) }) {
				return false
			}
		}
	}
	return true
}

// pollPeriod leaves most of the machine to the daemons, however many there are.
func (s *Sink) pollPeriod() time.Duration {
	return time.Duration(max(16, len(s.Folder.Manifest.Nodes))) * 4 * time.Millisecond
}

// AwaitLinked returns once all the given nodes answer, and are linked to those of
// them that are their neighbours.
func (s *Sink) AwaitLinked(ctx context.Context, slots topology.Set) error {
	for {
		v := s.Survey(ctx, slots)
		if v.Reached.Covers(slots) && v.linked() {
			return nil
		}
		if err := Pause(ctx, s.pollPeriod()); err != nil {
			if silent := slots.Minus(v.Reached); silent.Len() > 0 && silent.Len() < slots.Len() {
				return fmt.Errorf("%v did not answer: %w", v.Manifest.Names(silent), err)
			}
			return fmt.Errorf("the nodes did not all link up: %w", err)
		}
	}
}

// gather surveys the whole mesh, and gives the nodes that answer a moment to link.
func (s *Sink) gather(ctx context.Context) (Survey, error) {
	v, err := s.Refresh(ctx, s.Folder.Manifest.Members())
	for deadline := time.Now().Add(linkPatience); err == nil && !v.linked() && time.Now().Before(deadline); {
		if err = Pause(ctx, s.pollPeriod()); err == nil {
			v = s.Survey(ctx, v.Reached)
			err = v.Err()
		}
	}
	return v, err
}
