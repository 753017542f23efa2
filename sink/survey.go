package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
	"patchwork/topology"
)

// linkTimeout is how long a command waits for nodes that have just started to find each
// other. A slow link adds to it. It trades a whole first answer against the delay that
// a broken link costs every command.
const linkTimeout = 5 * time.Second

var (
	// ErrSilent is for nodes that do not answer, and give no reason.
	ErrSilent = errors.New("no node answers")
	// ErrNotTrained is for a mesh that has no model yet.
	ErrNotTrained = errors.New(`the mesh is not trained: run "patchwork train DIR" first`)
)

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
	v := s.survey(slots, func(slot int) (*wire.StatusReply, error) {
		status, err := s.status(ctx, slot, wire.Ask{Links: s.AskLinks})
		if err != nil {
			return nil, err
		}
		latest := s.offerTime(ctx, slot, status)
		latest.Node.Links = status.Node.Links
		return latest, nil
	})
	s.askAfter(ctx, v, slots)
	return v
}

// poll is a survey for a command that asks again and again. It costs a link less, since
// its statuses have no entries. It has the report of every member that a node hears of.
func (s *Sink) poll(ctx context.Context, slots topology.Set) Survey {
	v := s.survey(slots, func(slot int) (*wire.StatusReply, error) {
		return s.status(ctx, slot, wire.Ask{Brief: true})
	})
	s.askAfter(ctx, v, v.Manifest.Members())
	return v
}

func (s *Sink) survey(slots topology.Set, ask func(slot int) (*wire.StatusReply, error)) Survey {
	m := s.Folder.Manifest
	v := Survey{
		Manifest: m, Status: make([]*wire.StatusReply, len(m.Nodes)), Reports: make([]*wire.Report, len(m.Nodes)),
	}
	v.Errors = s.InParallel(slots, func(slot int) (err error) {
		v.Status[slot], err = ask(slot)
		return err
	})
	for slot, status := range v.Status {
		if status != nil {
			v.Reached.Add(slot)
			v.Reports[slot] = &status.Node.Report
		}
	}
	return v
}

// askAfter fills in the reports of those of the given nodes that a survey did not reach.
// It asks one node of each island that has any of them.
func (s *Sink) askAfter(ctx context.Context, v Survey, slots topology.Set) {
	unheard := slots.Minus(v.Reached)
	for slot := range v.Reached.All() {
		others := v.Status[slot].Node.Island.Intersect(unheard)
		if others.Len() == 0 {
			continue
		}
		status, err := s.status(ctx, slot, wire.Ask{Others: others, Brief: true})
		if err != nil {
			continue
		}
		for _, report := range status.Others {
			if report != nil && others.Has(report.Slot) {
				v.Reports[report.Slot] = report
			}
		}
		unheard = unheard.Minus(others)
	}
}

func (s *Sink) status(ctx context.Context, slot int, ask wire.Ask) (*wire.StatusReply, error) {
	reply, err := s.call(ctx, s.peer(slot), wire.Request{Status: &ask})
	if err == nil && reply.Status == nil {
		err = errNoReply
	}
	if err != nil {
		return nil, err
	}
	// A head that no member has signed is neither used nor carried.
	if head := reply.Status.Node.Head; head != nil && s.Folder.Manifest.Keyring().Verify(head) != nil {
		reply.Status.Node.Head = nil
	}
	return reply.Status, nil
}

// latest returns the highest version of the given kinds of item that a reached node can show a signature for. A node's
// bare word would let it push the numbers of all later ones out of range.
func (s *Sink) latest(ctx context.Context, v Survey, kinds ...wire.Kind) uint64 {
	keys, versions := v.Manifest.Keyring(), make([]uint64, len(v.Manifest.Nodes))
	s.InParallel(v.Reached, func(slot int) error {
		status, err := s.status(ctx, slot, wire.Ask{Latest: true, Brief: true})
		if err != nil {
			return err
		}
		for _, entry := range status.Latest {
			if entry != nil && slices.Contains(kinds, entry.Kind) && entry.Sink != nil && keys.Verify(entry) == nil {
				versions[slot] = max(versions[slot], entry.Version)
			}
		}
		return nil
	})
	return slices.Max(versions)
}

// Err says why no node answered, and is nil if any did.
func (v Survey) Err() error {
	if v.Reached.Len() > 0 {
		return nil
	}
	// A machine that turns the connection down is in reach, and has no daemon running.
	var stopped, other error
	for slot, err := range v.Errors {
		switch name := v.Manifest.Nodes[slot].Name; {
		case err == nil:
		case errors.Is(err, context.Canceled):
			return err
		case errors.Is(err, p2p.ErrRefused):
			return fmt.Errorf("%s refuses this sink's key: "+
				"it was revoked, or the node has not yet had the manifest that adds it", name)
		case errors.Is(err, p2p.ErrWrongKey):
			return fmt.Errorf("another mesh's daemon answers at the address of %s: "+
				"stop it, or make this mesh with another `port`", name)
		case errors.Is(err, p2p.ErrVersion):
			return fmt.Errorf("%s: %w", name, err)
		case errors.Is(err, syscall.ECONNREFUSED) && v.Manifest.Nodes[slot].Local():
			stopped = fmt.Errorf(`%w: start the daemons with "patchwork up DIR"`, ErrSilent)
		case errors.Is(err, syscall.ECONNREFUSED):
			stopped = fmt.Errorf("%w: the device of %s is in reach, so start patchworkd on it", ErrSilent, name)
		case !errors.Is(err, p2p.ErrUnreachable) && !errors.Is(err, p2p.ErrSilent):
			other = fmt.Errorf("%w: %s: %w", ErrSilent, name, err)
		}
	}
	far := fmt.Errorf("%w: they may be out of range, asleep or off, so come closer or try later", ErrSilent)
	return cmp.Or(stopped, other, far)
}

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
			bothAlive := v.Reports[a] != nil && v.Reports[b] != nil
			return bothAlive && !v.Reports[a].Links.Has(b) && !v.Reports[b].Links.Has(a)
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

// linked reports whether the reached nodes have found each other, know it, and
// have nothing left to fetch.
func (v Survey) linked() bool {
	graph := v.Manifest.Graph()
	for _, island := range graph.Islands(v.Reached) {
		for slot := range island.All() {
			node, neighbours := v.Status[slot].Node, topology.SetOf(graph[slot]...).Intersect(island)
			if node.Fetching || !node.Island.Covers(island) || !node.Report.Links.Covers(neighbours) {
				return false
			}
		}
	}
	return true
}

// AwaitLinked returns once all the given nodes answer, and are linked to those of
// them that are their neighbours.
func (s *Sink) AwaitLinked(ctx context.Context, slots topology.Set) error {
	for {
		v := s.Survey(ctx, slots)
		if v.Reached.Covers(slots) && v.linked() {
			return nil
		}
		err := Pause(ctx, s.Rest(v.Reached))
		if err == nil {
			continue
		}
		if silent := slots.Minus(v.Reached); silent.Len() > 0 && v.Reached.Len() > 0 {
			return fmt.Errorf("%v did not answer: %w", v.Manifest.Names(silent), err)
		}
		return fmt.Errorf("the nodes did not all link up: %w", err)
	}
}

// Gather surveys the whole mesh, and gives the nodes that answer a moment to link.
func (s *Sink) Gather(ctx context.Context) (Survey, error) {
	v, err := s.Refresh(ctx, s.Folder.Manifest.Members())
	deadline := time.Now().Add(linkTimeout + s.Rest(v.Reached))
	for err == nil && !v.linked() && time.Now().Before(deadline) {
		if err := Pause(ctx, s.Rest(v.Reached)); err != nil {
			return v, err
		}
		v = s.Survey(ctx, v.Reached)
		err = v.Err()
	}
	return v, err
}
