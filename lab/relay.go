package lab

import (
	"context"
	"errors"
	"slices"
	"sync"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// maxTrainingTicks bounds the simulated time of a training, in which jobs and messages take none.
const maxTrainingTicks = 1000

// relayMesh is what relay's nodes hold once they have trained.
type relayMesh struct {
	*Model
	head     *learner.Head
	encoders []int    // each one's parameters
	parcels  [][]byte // each node's latents of the test rows
}

// trainRelay runs the daemons' own nodes on the in-memory network until all hold the head.
func trainRelay(ctx context.Context, m *Model, protocol relay.Method, setup Setup, data []examples, progress func(float64)) (method, error) {
	layout, nodes := m.layout, len(data)
	protocol.Recipe.Without = setup.Without
	protocol.Decode = decodeOnce()
	configs := make([]gossip.Config, nodes)
	for slot := range configs {
		configs[slot] = gossip.Config{
			Self: slot, Graph: layout.Graph, Positions: layout.Positions, Members: topology.Full(nodes), Method: protocol, Data: data[slot],
			// An item that travels whole is shared, not copied, so hundreds of nodes fit in memory.
			Chunk: wire.MaxItem,
		}
	}
	net := memnet.New(configs, memnet.Weather{}, setup.Seed)
	// A whole run fits between two ticks, so it is watched, and stopped, through its messages.
	net.Tamper = func(from, _ int, message *wire.Message) *wire.Message {
		if message.Share != nil {
			progress((1 + 2*net.Nodes[from].Status().Progress.Done) / 3) // encoders take about a third
		}
		if ctx.Err() != nil {
			return nil
		}
		return message
	}
	net.Tick() // The nodes report their links.
	if err := net.Nodes[0].Train(setup.order()); err != nil {
		return nil, err
	}
	trained := net.Until(maxTrainingTicks, func() bool {
		return ctx.Err() != nil || !slices.ContainsFunc(net.Nodes, func(n *gossip.Node) bool {
			model, _ := relay.Installed(n)
			return model == nil
		})
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !trained {
		cause := "check that the data has labelled readings"
		for _, node := range net.Nodes {
			if warnings := node.Status().Progress.Warnings; len(warnings) > 0 {
				cause = warnings[0].Cause
			}
		}
		return nil, errors.New("the nodes did not come to a head: " + cause)
	}

	r := relayMesh{Model: m, encoders: make([]int, nodes), parcels: make([][]byte, nodes)}
	for slot, node := range net.Nodes {
		model, encoder := relay.Installed(node)
		if r.head = model.Head; encoder != nil {
			r.encoders[slot], r.parcels[slot] = encoder.Parameters(), slices.Clone(encoder.Encode(m.test[slot]))
		}
	}
	return r, nil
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

func (r relayMesh) parameters(slot int) int { return r.encoders[slot] + r.head.Parameters() }

// examiner spreads each question's latents, and then runs the head once, on every
// distinct set of latents that reached a node heard by the sink, or the sink itself.
func (r relayMesh) examiner() func([]question, *sheet) {
	const (
		// What a spread costs is measured on one question in so many. The others stop as
		// soon as no message can change an answer, which saves the futile repairs.
		priceOneIn = 16
		// The head runs when its batch has grown to this many bytes.
		batchBytes = 1 << 20
	)
	head, field := r.head.Share(), newField(r.layout.Graph, r.layout.Method.Hops)
	batch := learner.Latents{Slots: head.Slots(), Width: head.Latent()}
	blank := learner.NewLatents(1, batch.Slots, batch.Width).Data
	var waiting []hearing
	var nodes []verdict

	return func(questions []question, s *sheet) {
		for number, q := range questions {
			priced := number%priceOneIn == 0
			if cost := field.spread(r.pack(q.rows), q.draw, priced || q.flickers); priced {
				s.spend(len(q.rows), cost.messages, cost.bytes, cost.rounds)
			}
			h, placed := hearing{rows: q.rows}, map[string]int{}
			// place returns where in the batch the rows are, as known from the given spreads.
			place := func(have topology.Set, spreads ...*gossip.Spread) int {
				first, found := placed[string(have)]
				if !found {
					first = batch.Len()
					placed[string(have)] = first
					for range q.rows {
						batch.Data = append(batch.Data, blank...)
					}
					fill(batch, first, spreads)
				}
				return first
			}
			var heard []*gossip.Spread
			var united topology.Set
			for slot, spread := range field.spreads {
				if q.draw.Link(0, slot, topology.Sink) {
					h.nodes, heard = append(h.nodes, place(spread.Have(), spread)), append(heard, spread)
					united.Merge(spread.Have())
				}
			}
			h.fused = place(united, heard...)
			if waiting = append(waiting, h); len(batch.Data) < batchBytes && number < len(questions)-1 {
				continue
			}

			predictions, outputs := head.Predict(batch), r.task.Outputs()
			verdicts := make([]verdict, batch.Len())
			for i := range verdicts {
				verdicts[i] = r.verdict(predictions[i*outputs:][:outputs])
			}
			for _, h := range waiting {
				for i, row := range h.rows {
					nodes = nodes[:0]
					for _, first := range h.nodes {
						nodes = append(nodes, verdicts[first+i])
					}
					s.enter(r.truths[row], nodes, verdicts[h.fused+i])
				}
			}
			waiting, batch.Data = waiting[:0], batch.Data[:0]
		}
	}
}

// hearing says where in the head's batch a question's rows start, for each node that the sink heard and for the sink.
type hearing struct {
	rows, nodes []int
	fused       int
}

// pack returns each node's parcel for some test rows.
func (r relayMesh) pack(rows []int) []wire.Parcel {
	width := r.head.Latent()
	parcels, data := make([]wire.Parcel, len(r.parcels)), make([]byte, 0, len(r.parcels)*len(rows)*width)
	for slot, latents := range r.parcels {
		start := len(data)
		for i := 0; latents != nil && i < len(rows); i++ {
			data = append(data, latents[rows[i]*width:][:width]...)
		}
		parcels[slot] = wire.Parcel{Slot: slot, Data: data[start:]}
	}
	return parcels
}

// fill puts in the batch, from a sample on, the latents that reached any of the spreads.
func fill(batch learner.Latents, first int, spreads []*gossip.Spread) {
	var done topology.Set
	for _, spread := range spreads {
		if done.Covers(spread.Have()) {
			continue
		}
		done.Merge(spread.Have())
		for _, parcel := range spread.Parcels() {
			for i := range len(parcel.Data) / batch.Width {
				batch.Put(first+i, parcel.Slot, parcel.Data[i*batch.Width:])
			}
		}
	}
}
