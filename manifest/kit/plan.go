package kit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"patchwork/dataset"
	"patchwork/internal/plural"
	"patchwork/manifest"
	"patchwork/topology"
)

// The defaults of a Plan. The store's cap trades space on a card against how long a
// sink may stay away before a node drops its oldest answers.
const (
	DefaultPort    = 21000
	DefaultStoreMB = 256
)

// Plan is what an operator decides about a new mesh. The zero Plan is relay on
// a grid, on loopback at free ports.
type Plan struct {
	Nodes    int    // 0 leaves the count to Hosts or the data
	Topology string // one of topology.Kinds; leave it empty to give Edges
	// Edges are pairs of nodes, each given by name or else by slot.
	Edges   [][2]string
	Hosts   []Host // none, or one for each node
	Method  manifest.Method
	Port    int // slot i listens on Port+i; 0 takes free ports
	Seed    uint64
	StoreMB int
	Wiring  manifest.Wiring
}

// Host is a real device.
type Host struct {
	Name string
	// Address is a host, host:port, a multiaddr or DHCP. Empty means loopback.
	Address string
	At      *topology.Point // nil leaves the position to the topology
}

// Layout is a Plan worked out for some data. It is all that a simulation needs
// of a mesh. Its slices are indexed by slot.
type Layout struct {
	Topology  string
	Method    manifest.Method // resolved
	Names     []string
	Views     []dataset.View
	Addresses []string
	Positions []topology.Point
	Graph     topology.Graph
	// Dealt is nil unless the split is by rows.
	Dealt *Dealt
}

// Lay deals the data over the plan's nodes, and places and links them.
func (p Plan) Lay(set *dataset.Set) (*Layout, error) {
	ownRows := p.Method.Traits().OwnRows
	unnamed := set.Scene.Image != nil || ownRows
	if p.Nodes == 0 && unnamed {
		p.Nodes = len(p.Hosts)
	}
	split := p.byFeatures
	if ownRows && set.Scene.Forecast == nil {
		split = p.byRows
	}
	l, err := split(set)
	if err != nil {
		return nil, err
	}
	l.Addresses = make([]string, len(l.Names))
	l.Graph, l.Positions, err = topology.Build(l.Topology, len(l.Names), p.Seed)
	if err != nil {
		return nil, err
	}
	if len(p.Hosts) > 0 {
		if err := l.place(p.Hosts, unnamed && !set.Declared()); err != nil {
			return nil, err
		}
	}
	switch {
	case p.Edges != nil && p.Topology != "":
		return nil, errors.New("`edges` and `topology` both say who neighbours whom: leave one out")
	case p.Edges != nil:
		err = l.link(p.Edges)
	case l.Topology == "geometric":
		l.Graph = topology.Geometric(l.Positions) // The hosts may have moved them.
	}
	return l, err
}

// Set returns the set that a layout was made from, as its nodes have it.
func (l *Layout) Set(set *dataset.Set) *dataset.Set {
	if l.Dealt != nil {
		set = l.Dealt.Set
	}
	if !l.Method.Traits().SharedHead {
		set = new(*set)
		set.Scene.Lookback = 0
	}
	return set
}

func (p Plan) byFeatures(set *dataset.Set) (*Layout, error) {
	if set.Steps > 0 {
		return nil, errors.New("each station's past has been made into rows of its own: add `split rows`")
	}
	names, views, err := set.Split(p.Nodes)
	if err != nil {
		return nil, err
	}
	if set.Scene.Forecast != nil {
		p.Method, err = p.Method.ForForecast(views)
		if err != nil {
			return nil, err
		}
	}
	method, err := p.Method.Resolve(len(names))
	if err == nil && !method.Traits().SharedHead && set.Scene.FixedLookback && set.Scene.Lookback > 0 {
		err = errors.New("only relay's encoders see earlier windows: leave out `lookback`, or use `method relay`")
	}
	return &Layout{Topology: cmp.Or(p.Topology, "grid"), Method: method, Names: names, Views: views}, err
}

// byRows links all nodes by default, since only then is their averaging FedAvg.
func (p Plan) byRows(set *dataset.Set) (*Layout, error) {
	nodes := cmp.Or(p.Nodes, DefaultSilos)
	if set.Steps > 0 {
		p.Method.Skew = cmp.Or(p.Method.Skew, "stations")
	}
	method, err := p.Method.Resolve(nodes)
	if err != nil {
		return nil, err
	}
	dealt, err := deal(method, set, nodes, p.Seed)
	if err != nil {
		return nil, err
	}
	return &Layout{
		Topology: cmp.Or(p.Topology, "complete"), Method: method, Dealt: dealt,
		Names: dataset.Names(nodes), Views: slices.Repeat([]dataset.View{set.Whole()}, nodes),
	}, nil
}

// place gives each node its host. Hosts are matched to nodes by name, except
// that patches and silos have no names of their own and take them in order.
func (l *Layout) place(hosts []Host, unnamed bool) error {
	if len(hosts) != len(l.Names) {
		return fmt.Errorf("there %s %s for %s: list one for each of %s",
			plural.Pick(len(hosts), "is", "are"), plural.Of(len(hosts), "host"), plural.Of(len(l.Names), "node"),
			strings.Join(l.Names, ", "))
	}
	if unnamed && slices.ContainsFunc(hosts, func(h Host) bool { return !slices.Contains(l.Names, h.Name) }) {
		for slot, host := range hosts {
			l.Names[slot] = host.Name
		}
	}
	var placed topology.Set
	for _, host := range hosts {
		slot := slices.Index(l.Names, host.Name)
		switch {
		case slot < 0:
			return fmt.Errorf("the host %q is not a node of the data: use the names %s, "+
				"or assign its columns with `node`", host.Name, strings.Join(l.Names, ", "))
		case placed.Has(slot):
			return fmt.Errorf("the host %q is listed twice: give each its own name", host.Name)
		case (host.At == nil) != (hosts[0].At == nil):
			return fmt.Errorf("only one of the hosts %q and %q has a position: give one to all or to none",
				hosts[0].Name, host.Name)
		case host.At != nil:
			if err := manifest.CheckPosition(*host.At); err != nil {
				return fmt.Errorf("host %q: %w", host.Name, err)
			}
			l.Positions[slot] = *host.At
		}
		placed.Add(slot)
		l.Addresses[slot] = host.Address
	}
	return nil
}

// link replaces the graph with a user's own, which must be connected.
func (l *Layout) link(pairs [][2]string) (err error) {
	edges := make([]topology.Edge, len(pairs))
	for i, pair := range pairs {
		for end, name := range pair {
			edges[i][end], err = l.slotOf(name)
			if err != nil {
				return err
			}
		}
	}
	l.Topology = "edges"
	l.Graph, err = topology.FromEdges(len(l.Names), edges)
	if err != nil {
		return err
	}
	if islands := l.Graph.Islands(topology.Full(len(l.Names))); len(islands) > 1 {
		cutOff := slices.Collect(islands[1].All())[0]
		return fmt.Errorf("the edges leave no path from %q to %q: add one", l.Names[0], l.Names[cutOff])
	}
	return nil
}

// slotOf reads one end of an edge, which is a node's name or else a slot.
func (l *Layout) slotOf(end string) (int, error) {
	if slot := slices.Index(l.Names, end); slot >= 0 {
		return slot, nil
	}
	slot, err := strconv.Atoi(end)
	if err != nil {
		return 0, fmt.Errorf("the edges name %q, which is no node: use a number from 0, or one of %s",
			end, strings.Join(l.Names, ", "))
	}
	return slot, nil
}
