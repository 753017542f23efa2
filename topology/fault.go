package topology

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Sink stands for the sink at the far end of a link.
const Sink = -1

const (
	// MaxOutages is the longest trace that a Fault may carry.
	MaxOutages = 1 << 16
	// BurstBatches is the shortest outage of a burst fault.
	BurstBatches = 32
	// RegionBatches is the time from one regional outage to the next.
	RegionBatches = 64
)

// FaultKinds lists the kinds of Fault.
func FaultKinds() []string { return []string{"link", "device", "flicker", "burst", "region", "trace"} }

// Fault is a model of what fails when. Its draws are a pure function of its
// fields, so it can travel on the wire and every node derives the same ones.
// The zero Fault fails nothing. The kinds are:
//
//   - link: each directed link, those to the sink included, is down for a
//     whole batch with probability Rate.
//   - device: each node is down for a whole batch with probability Rate.
//   - flicker: as link, but drawn anew in every round of a batch.
//   - burst: as device, but a node's state is drawn only every BurstBatches,
//     so outages are long. Nodes do not change in step.
//   - region: every RegionBatches, the share Rate of the nodes that are nearest
//     a random point go down. They return one by one, the farthest first, so
//     that on average about half as many are down.
//   - trace: exactly the outages in Trace.
type Fault struct {
	Kind  string
	Rate  float64
	Seed  uint64
	Trace []Outage
}

// Outage takes Node down from batch First to batch Last, both included. If
// Link is set it takes down only the directed link from Node to To, which may
// be Sink.
type Outage struct {
	Node        int
	Link        bool
	To          int
	First, Last int64
}

// Validate reports what is wrong with f for a mesh of that many nodes.
func (f Fault) Validate(nodes int) error {
	switch {
	case f.Kind != "" && !slices.Contains(FaultKinds(), f.Kind):
		return fmt.Errorf("unknown fault %q: use one of %s", f.Kind, strings.Join(FaultKinds(), ", "))
	case !(f.Rate >= 0 && f.Rate <= 1):
		return fmt.Errorf("fault rate %v is not a share: use 0 to 1, such as 0.3", f.Rate)
	case f.Kind == "" && f.Rate != 0:
		return errors.New("a fault rate needs a kind of fault, such as link or device")
	case f.Kind != "trace" && len(f.Trace) > 0:
		return errors.New("a list of outages needs the kind of fault to be trace")
	case len(f.Trace) > MaxOutages:
		return fmt.Errorf("the trace has %d outages: keep it to %d", len(f.Trace), MaxOutages)
	}
	for i, outage := range f.Trace {
		if err := outage.validate(nodes); err != nil {
			return fmt.Errorf("outage %d of the trace: %w", i+1, err)
		}
	}
	return nil
}

func (o Outage) validate(nodes int) error {
	switch {
	case o.Node < 0 || o.Node >= nodes:
		return fmt.Errorf("there is no node %d: nodes are numbered 0 to %d", o.Node, nodes-1)
	case o.Link && (o.To < Sink || o.To >= nodes || o.To == o.Node):
		return fmt.Errorf("there is no link from %d to %d: it must end at another node or at the sink", o.Node, o.To)
	case o.Last < o.First:
		return fmt.Errorf("it ends at batch %d, before it starts at %d: swap them", o.Last, o.First)
	}
	return nil
}

// Draw is what has failed during one batch. In the zero Draw nothing has.
type Draw struct {
	down    Set
	cut     map[Edge]bool // directed
	loss    float64       // the chance that a link is down
	links   keyedRandom
	flicker bool
}

// Draw returns what fails during a batch, for nodes that stand at positions.
// The Fault must be valid.
func (f Fault) Draw(batch int64, positions []Point) Draw {
	seeded := keyedRandom(0).with(int64(f.Seed))
	var d Draw
	switch f.Kind {
	case "link", "flicker":
		d = Draw{loss: f.Rate, links: seeded.with(batch), flicker: f.Kind == "flicker"}
	case "device":
		d.down = downNodes(seeded, f.Rate, batch, 1, len(positions))
	case "burst":
		d.down = downNodes(seeded, f.Rate, batch, BurstBatches, len(positions))
	case "region":
		d.down = downRegion(seeded, f.Rate, batch, positions)
	case "trace":
		d = traced(f.Trace, batch)
	}
	return d
}

// Up reports whether a node is working. The sink always is.
func (d Draw) Up(node int) bool { return !d.down.Has(node) }

// Link reports whether a message that is sent in a round gets from one node to
// another, or to Sink. It never does if either end is down, and a working node
// always hears itself. Link does not check that the two are neighbours.
func (d Draw) Link(round, from, to int) bool {
	switch {
	case !d.Up(from) || !d.Up(to):
		return false
	case d.cut != nil:
		return !d.cut[Edge{from, to}]
	case d.loss == 0 || from == to:
		return true
	case !d.flicker:
		round = 0
	}
	return d.links.with(int64(round)<<32|int64(from)<<16|int64(to-Sink)).uniform() >= d.loss
}

// downNodes returns the nodes that are down when each draws its state once every
// length batches, starting at a moment of its own.
func downNodes(seeded keyedRandom, rate float64, batch, length int64, nodes int) Set {
	down := make(Set, (nodes+7)/8)
	for node := range nodes {
		own := seeded.with(int64(node))
		period := (uint64(batch) + uint64(own)>>32) / uint64(length)
		if own.with(int64(period)).uniform() < rate {
			down.Add(node)
		}
	}
	return down
}

// downRegion returns the nodes that have not yet recovered from the last regional outage.
func downRegion(seeded keyedRandom, rate float64, batch int64, positions []Point) Set {
	event, age := seeded.with(int64(uint64(batch)/RegionBatches)), uint64(batch)%RegionBatches
	low, high := Bounds(positions)
	centre := Point{
		X: low.X + (high.X-low.X)*event.with(0).uniform(),
		Y: low.Y + (high.Y-low.Y)*event.with(1).uniform(),
	}
	down := math.Round(rate * float64(len(positions)) * (1 - float64(age)/RegionBatches))
	return SetOf(Nearest(positions, centre)[:int(down)]...)
}

func traced(trace []Outage, batch int64) Draw {
	d := Draw{cut: map[Edge]bool{}}
	for _, o := range trace {
		switch {
		case batch < o.First || batch > o.Last:
		case o.Link:
			d.cut[Edge{o.Node, o.To}] = true
		default:
			d.down.Add(o.Node)
		}
	}
	return d
}

// keyedRandom is a random number that is addressed by a path of keys. Unlike a
// generator, it gives the same values in whatever order they are asked for.
type keyedRandom uint64

// with extends the path by n.
func (r keyedRandom) with(n int64) keyedRandom { return keyedRandom(SplitMix(uint64(r), uint64(n))) }

// uniform returns a number in [0, 1).
func (r keyedRandom) uniform() float64 { return float64(int64(r>>11)) / (1 << 53) }
