package lockstep

// unknown stands for a loss that was not measured. No loss is negative.
const unknown = -1

// review picks the checkpoint. The nodes' weights only make sense together, so all must keep
// the same epoch: they flood their validation losses, and each takes the mean in slot order.
type review struct {
	sum      float64 // this node's loss over the rows validated so far
	rows     int
	losses   []float32 // by slot
	news     []float32 // (slot, loss) pairs, in the order learnt
	best     []float32 // all layers' weights
	bestLoss float32
}

func (r *review) add(loss float32, rows int) {
	r.sum += float64(loss) * float64(rows)
	r.rows += rows
}

func (r *review) learn(slot, loss float32) {
	if slot >= 0 && slot < float32(len(r.losses)) && r.losses[int(slot)] == unknown && loss >= 0 {
		r.losses[int(slot)] = loss
		r.news = append(r.news, slot, loss)
	}
}

// pool runs one stage of a Review pass, passing on only what it has just learnt. There
// are as many stages as nodes, since the dead may leave a path as long as that.
func (p *Part) pool(stage int, inbox, offers [][]float32) {
	r, nodes := &p.review, len(p.plan.Graph)
	if stage == 0 {
		if r.losses == nil {
			r.losses, r.news = make([]float32, nodes), make([]float32, 0, 2*nodes)
		}
		for slot := range r.losses {
			r.losses[slot] = unknown
		}
		r.news, inbox = r.news[:0], nil
	}
	known := len(r.news)
	if stage == 0 && r.rows > 0 {
		r.learn(float32(p.slot), float32(r.sum/float64(r.rows)))
		r.sum, r.rows = 0, 0
	}
	for _, pairs := range inbox {
		for ; len(pairs) >= 2; pairs = pairs[2:] {
			r.learn(pairs[0], pairs[1])
		}
	}
	if stage < nodes-1 {
		for k := range offers {
			offers[k] = r.news[known:]
		}
		return
	}
	// With nothing to validate on, the latest weights are the best known.
	if loss := p.meshLoss(); r.bestLoss == unknown || loss != unknown && loss < r.bestLoss {
		r.best, r.bestLoss = p.appendWeights(r.best[:0]), loss
	}
}

// BestLoss is the mesh's lowest mean validation loss so far, or -1 if there is none.
func (p *Part) BestLoss() float32 { return p.review.bestLoss }

func (p *Part) meshLoss() float32 {
	var sum, count float32
	for _, loss := range p.review.losses {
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

// Finish ends training: it goes back to the weights of the epoch with the lowest validation loss.
func (p *Part) Finish() {
	if len(p.review.best) > 0 {
		p.setWeights(p.review.best)
	}
	p.review.best = nil
	clear(p.optimisers)
}
