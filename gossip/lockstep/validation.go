package lockstep

// unknown stands for a loss that was not measured. No loss is negative.
const unknown = -1

// validation picks the epoch to keep. The nodes' weights only make sense together, so all must keep the same one. They
// flood their validation losses, and each takes the mean in slot order.
type validation struct {
	sum      float64 // this node's loss over the rows validated so far
	rows     int
	losses   []float32 // by slot
	news     []float32 // (slot, loss) pairs, in the order in which they came
	best     []float32 // all layers' weights
	bestLoss float32
}

func (v *validation) add(loss float32, rows int) {
	v.sum += float64(loss) * float64(rows)
	v.rows += rows
}

// learn records a node's loss, unless it is already known.
func (v *validation) learn(slot, loss float32) {
	if slot >= 0 && slot < float32(len(v.losses)) && v.losses[int(slot)] == unknown && loss >= 0 {
		v.losses[int(slot)] = loss
		v.news = append(v.news, slot, loss)
	}
}

// pool runs one stage of a pooling pass. The node passes on only the losses that it has just learned.
func (p *part) pool(stage int, inbox, offers [][]float32) {
	v, nodes := &p.validation, len(p.plan.Graph)
	if stage == 0 {
		if v.losses == nil {
			v.losses, v.news = make([]float32, nodes), make([]float32, 0, 2*nodes)
		}
		for slot := range v.losses {
			v.losses[slot] = unknown
		}
		v.news, inbox = v.news[:0], nil
	}
	known := len(v.news)
	if stage == 0 && v.rows > 0 {
		v.learn(float32(p.slot), float32(v.sum/float64(v.rows)))
		v.sum, v.rows = 0, 0
	}
	for _, pairs := range inbox {
		for ; len(pairs) >= 2; pairs = pairs[2:] {
			v.learn(pairs[0], pairs[1])
		}
	}
	if stage < nodes-1 {
		for k := range offers {
			offers[k] = v.news[known:]
		}
		return
	}
	// With nothing to validate on, the latest weights are the best known.
	if loss := p.meshLoss(); v.bestLoss == unknown || (loss != unknown && loss < v.bestLoss) {
		v.best, v.bestLoss = p.appendWeights(v.best[:0]), loss
	}
}

// meshLoss returns the mean of the losses that were last pooled.
func (p *part) meshLoss() float32 {
	var sum, count float32
	for _, loss := range p.validation.losses {
		if loss != unknown {
			sum += loss
			count++
		}
	}
	if count == 0 {
		return unknown
	}
	return sum / count
}

// finish ends training: it goes back to the weights of the epoch with the lowest validation loss.
func (p *part) finish() {
	if len(p.validation.best) > 0 {
		p.setWeights(p.validation.best)
	}
	p.validation.best = nil
	clear(p.optimisers)
}
