package lab

import (
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

const (
	// costEvery says that the cost of spreading is measured on one batch in so many. The other batches stop as soon as
	// no message can change an answer. Measuring more often gives steadier costs, and takes longer.
	costEvery = 16
	// queueBytes is how many bytes of latents are queued before the head runs. More makes fewer calls, and fits the
	// cache less well.
	queueBytes = 1 << 20
)

// relayWorker scores relay on one core.
//
// It spreads each batch's latents to find out which reach each node. Most nodes end with the same set, so it queues
// each test row once for each distinct set. It then answers the whole queue with one call to [relay.Model.Answer], as
// if the queue were one span in which a node's latent is missing wherever it did not arrive.
type relayWorker struct {
	relayScorer
	field *field
	// queue has the rows of the span that is being built, and waiting the batches whose answers are among them.
	queue   []queuedRow
	waiting []queuedBatch
	// span has a parcel for each node, whose buffer is reused.
	span []wire.Parcel
}

// queuedRow is a test row, and the nodes whose latents are at hand for it.
type queuedRow struct {
	row  int
	have topology.Set
}

// queuedBatch says where in the queue a batch's rows start, for each node that the sink heard and for the sink itself.
type queuedBatch struct {
	rows  []int
	nodes []int
	sink  int
}

func (w *relayWorker) score(batches []batch, l *ledger) {
	for number, b := range batches {
		measured := number%costEvery == 0
		spent := w.field.spread(w.slice(b.rows), b.draw, measured || b.flickers)
		if measured {
			l.spend(len(b.rows), spent)
		}
		w.enqueue(b)
		if len(w.queue)*len(w.parcels)*w.head.Head.Latent() >= queueBytes || number == len(batches)-1 {
			w.flush(l)
		}
	}
}

// enqueue queues the batch that the field has just spread. The sink unites the latents of all nodes that it hears.
func (w *relayWorker) enqueue(b batch) {
	starts := map[string]int{}
	place := func(have topology.Set) int {
		start, found := starts[string(have)]
		if !found {
			start = len(w.queue)
			starts[string(have)] = start
			for _, row := range b.rows {
				w.queue = append(w.queue, queuedRow{row, have})
			}
		}
		return start
	}
	queued := queuedBatch{rows: b.rows}
	var united topology.Set
	for slot, spread := range w.field.spreads {
		if b.draw.Link(0, slot, topology.Sink) {
			queued.nodes = append(queued.nodes, place(spread.Have()))
			united.Merge(spread.Have())
		}
	}
	queued.sink = place(united)
	w.waiting = append(w.waiting, queued)
}

// flush answers the queue, and enters the waiting batches in the ledger. A node that could use no latent has no answer.
func (w *relayWorker) flush(l *ledger) {
	answers := w.answer(w.queue)
	outputs := w.task.Outputs()
	verdicts := make([]verdict, len(w.queue))
	answered := make([]bool, len(w.queue))
	for i := range verdicts {
		verdicts[i] = w.verdict(answers.Outputs[i*outputs:][:outputs])
		answered[i] = answers.HeardAt(i).Len() > 0
	}
	var nodes []verdict
	for _, b := range w.waiting {
		for i, row := range b.rows {
			nodes = nodes[:0]
			for _, start := range b.nodes {
				if answered[start+i] {
					nodes = append(nodes, verdicts[start+i])
				}
			}
			l.enter(w.truths[row], nodes, verdicts[b.sink+i])
			if len(answers.Bounds) > 0 && answered[b.sink+i] {
				l.enterInterval(w.truths[row], answers.Bounds[2*(b.sink+i):])
			}
		}
	}
	w.queue, w.waiting = w.queue[:0], w.waiting[:0]
}

// answer runs the model on some rows, each with the latents that are at hand for it.
func (w *relayWorker) answer(rows []queuedRow) wire.Answers {
	if w.span == nil {
		w.span = make([]wire.Parcel, len(w.parcels))
	}
	width := w.head.Head.Latent()
	missing := learner.NewLatents(1, 1, width).Data
	for slot, whole := range w.parcels {
		parcel := wire.Parcel{Slot: slot, Encoder: whole.Encoder, Data: w.span[slot].Data[:0]}
		for i, queued := range rows {
			if whole.Data == nil || !queued.have.Has(slot) {
				parcel.Data = append(parcel.Data, missing...)
				continue
			}
			parcel.Data = append(parcel.Data, whole.Data[queued.row*width:][:width]...)
			if whole.Suspect.Has(queued.row) {
				parcel.Suspect.Add(i)
			}
		}
		w.span[slot] = parcel
	}
	answers, _ := w.head.Answer(len(rows), w.span)
	return answers
}
