package lab

import (
	"context"
	"errors"
	"sync"

	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// maxIdleTicks is how much simulated time the nodes may spend without progress before the lab gives up. Jobs and
// messages take no time here, so this only has to outlast the protocol's own pauses.
const maxIdleTicks = 1000

// trainRelay runs the daemons' own nodes on the in-memory network until all hold the head.
func trainRelay(ctx context.Context, m *Model, method relay.Method, t training) (scorer, error) {
	method.Recipe.Without = t.setup.Without
	net, err := trainNet(ctx, m.layout, method, t)
	if err != nil {
		return nil, err
	}
	s := relayScorer{Model: m, encoders: make([]int, len(t.data)), parcels: make([]wire.Parcel, len(t.data))}
	for slot, node := range net.Nodes {
		model, sensor := relay.Installed(node)
		s.head, s.parcels[slot].Slot = model, slot
		if sensor != nil {
			s.encoders[slot] = sensor.Parameters()
			s.parcels[slot], _ = sensor.Pack(slot, m.test[slot])
		}
	}
	return s, nil
}

// trainNet returns a mesh of relay nodes that all hold a head.
func trainNet(ctx context.Context, layout *kit.Layout, method relay.Method, t training) (*memnet.Net, error) {
	method.Decode = decodeOnce()
	net := newNet(layout, method, t.data, t.setup.Seed)
	net.Tick() // The nodes report their links.
	if err := net.Nodes[0].Train(t.setup.order()); err != nil {
		return nil, err
	}
	return net, awaitHead(ctx, net, t.progress)
}

// awaitHead runs the nodes' long jobs one step at a time, so that it can report progress and be cancelled in between.
// Simulated time passes only after a step in which no node has moved on.
func awaitHead(ctx context.Context, net *memnet.Net, progress func(share float64)) error {
	const encoderShare = 1.0 / 3 // of the training time, roughly
	type state struct {
		phase wire.Phase
		done  float64
	}
	states := make([]state, len(net.Nodes))
	cause := "check that the data has enough rows to learn from"
	for idle := 0; idle < maxIdleTicks; {
		net.Settle()
		net.Step(topology.Full(len(net.Nodes)))
		moved, finished, furthest := false, true, 0.0
		for slot, node := range net.Nodes {
			p := node.Status().Progress
			moved = moved || states[slot] != state{p.Phase, p.Done}
			states[slot] = state{p.Phase, p.Done}
			finished = finished && p.Run > 0 && p.Training == 0
			if p.Phase == wire.Training {
				furthest = max(furthest, encoderShare+(1-encoderShare)*p.Done)
			}
			if len(p.Warnings) > 0 {
				cause = p.Warnings[0].Cause
			}
		}
		if furthest > 0 {
			progress(furthest)
		}
		if ctx.Err() != nil || (finished && !moved) {
			return ctx.Err()
		}
		if !moved {
			net.Tick()
			idle++
		}
	}
	return errors.New("the nodes did not finish training: " + cause)
}

// decodeOnce returns a decoder under which all nodes that hold one body share its weights.
func decodeOnce() func(body []byte) (*relay.Model, error) {
	var mu sync.Mutex
	decoded := map[*byte]*relay.Model{}
	return func(body []byte) (*relay.Model, error) {
		mu.Lock()
		defer mu.Unlock()
		if decoded[&body[0]] == nil {
			model, err := relay.DecodeModel(body)
			if err != nil {
				return nil, err
			}
			decoded[&body[0]] = model
		}
		return decoded[&body[0]].Share(), nil
	}
}

// relayScorer is what relay's nodes hold once they have trained.
type relayScorer struct {
	*Model
	head *relay.Model
	// encoders has the number of parameters in each node's encoder.
	encoders []int
	// parcels has each node's latents of all the test rows, and the rows at which it doubts its sensor.
	parcels []wire.Parcel
}

func (r relayScorer) parameters(slot int) int { return r.encoders[slot] + r.head.Head.Parameters() }

func (r relayScorer) rowsAtOnce() int { return 1 }

func (r relayScorer) worker() func([]batch, *ledger) {
	w := &relayWorker{relayScorer: r, field: newField(r.layout.Graph, r.layout.Method.Hops)}
	w.head = r.head.Share()
	return w.score
}

// slice returns each node's parcel for some test rows, as it would travel.
func (r relayScorer) slice(rows []int) []wire.Parcel {
	width := r.head.Head.Latent()
	parcels, data := make([]wire.Parcel, len(r.parcels)), make([]byte, 0, len(r.parcels)*len(rows)*width)
	for slot, whole := range r.parcels {
		start := len(data)
		if whole.Data != nil {
			for _, row := range rows {
				data = append(data, whole.Data[row*width:][:width]...)
			}
		}
		parcels[slot] = wire.Parcel{Slot: slot, Encoder: whole.Encoder, Data: data[start:]}
	}
	return parcels
}
