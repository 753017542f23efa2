package lockstep

import (
	"slices"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// part is one node's share of a model, and its state in the pass under way. Inboxes and offers go by place, which is a
// node's index in the circle. Once its buffers have grown to the batch, a part allocates nothing. It is not safe for
// concurrent use.
type part struct {
	plan   Plan
	slot   int
	circle []int  // the node and its neighbours, ascending
	self   int    // the node's place in circle
	wanted []bool // by place: whether that node has a use for this one's offers

	scaling    learner.Scaling
	units      learner.Units // of a numeric target
	layers     []Layer
	optimisers []*learner.AdamW
	rate       float32
	validation validation

	pass       pass
	readings   learner.Readings
	targets    []float32
	depth      int                // layers that the pass goes through
	heard      [][]learner.Matrix // by layer and place in the circle
	said       []learner.Matrix   // by layer
	offers     [][][]float32      // by stage and place in the circle
	back       []learner.Matrix
	dy         learner.Matrix
	prediction learner.Matrix
}

// untrainedPart returns a node's untrained part, with its inputs scaled to the schedule's training rows.
func untrainedPart(steps *schedule, slot int, readings learner.Readings, targets []float32) *part {
	p := newPart(steps.plan, slot, learner.FitScaling(readings, steps.fitted))
	p.units = steps.plan.Task.FitUnits(targets, steps.fitted)
	return p
}

func newPart(plan Plan, slot int, scaling learner.Scaling) *part {
	p := &part{plan: plan, slot: slot, circle: plan.circle(slot), scaling: scaling, rate: learningRate}
	p.self = slices.Index(p.circle, slot)
	for _, other := range p.circle {
		p.wanted = append(p.wanted, plan.predicts(other))
	}
	p.layers = plan.layers(slot, scaling.Inputs())
	p.optimisers = make([]*learner.AdamW, len(p.layers))
	p.said = make([]learner.Matrix, len(p.layers))
	p.back = make([]learner.Matrix, len(p.circle))
	for range p.layers {
		p.heard = append(p.heard, make([]learner.Matrix, len(p.circle)))
	}
	for range 2 * len(p.layers) {
		p.offers = append(p.offers, make([][]float32, len(p.circle)))
	}
	p.validation.bestLoss = unknown
	return p
}

// begin starts a pass over some rows of the node's readings. A prediction needs no targets.
func (p *part) begin(pass pass, readings learner.Readings, targets []float32) {
	p.pass, p.readings, p.targets, p.depth = pass, readings, targets, p.plan.depth(pass.purpose)
}

// run computes one stage. inbox holds what each place in the circle offered this node in
// the stage before; anything missing or of the wrong size counts as zeros. It must stay
// unchanged until the pass ends. Stage 0 ignores it, and the last stage offers nothing.
func (p *part) run(stage int, inbox [][]float32) {
	offers := p.offered(stage)
	clear(offers)
	switch {
	case p.pass.purpose == pooling:
		p.pool(stage, inbox, offers)
	case !p.pass.draw.Up(p.slot):
	case stage < p.depth-1:
		said := p.forward(stage, inbox)
		for k, wanted := range p.wanted {
			if wanted || k == p.self {
				offers[k] = said.Data
			}
		}
	case stage == p.depth-1:
		said := p.forward(stage, inbox)
		if said.Data == nil || p.pass.purpose == predicting {
			return
		}
		loss := p.loss(said)
		if p.pass.purpose == validating {
			p.validation.add(loss, said.Cols)
		} else {
			p.backward(stage, offers)
		}
	default:
		layer := 2*(p.depth-1) - stage
		p.dy.Resize(p.said[layer].Rows, p.said[layer].Cols)
		clear(p.dy.Data)
		for k, gradient := range inbox {
			if k == p.self {
				gradient = p.offered(stage - 1)[k]
			}
			if len(gradient) == len(p.dy.Data) {
				kernel.Add(p.dy.Data, gradient)
			}
		}
		p.backward(layer, offers)
	}
}

// offered returns what the node has for each place in its circle after a stage: nil if nothing.
// Running the next stage leaves it untouched, so neighbours may read it meanwhile.
func (p *part) offered(stage int) [][]float32 { return p.offers[stage%len(p.offers)] }

// didHear reports whether a place in the circle was heard in a forward stage after the first.
func (p *part) didHear(stage, place int) bool { return p.heard[stage][place].Data != nil }

func (p *part) forward(layer int, inbox [][]float32) learner.Matrix {
	heard := p.heard[layer]
	if layer == 0 {
		p.scaling.Load(&heard[0], p.readings, p.pass.rows)
	} else {
		own := p.said[layer-1]
		for k, from := range p.circle {
			heard[k] = learner.Matrix{Rows: own.Rows, Cols: own.Cols}
			if len(inbox[k]) == len(own.Data) && p.pass.draw.Link(layer-1, from, p.slot) {
				heard[k].Data = inbox[k]
			}
		}
		heard[p.self] = own
	}
	p.said[layer] = p.layers[layer].Forward(heard)
	return p.said[layer]
}

// backward carries p.dy through a layer and steps its weights. A gradient goes back only to the nodes that
// were heard, because in the paper a link that fails on the way forward also fails on the way back.
func (p *part) backward(layer int, offers [][]float32) {
	p.layers[layer].Backward(p.dy, p.back)
	for k := range offers {
		if layer > 0 && p.didHear(layer, k) {
			offers[k] = p.back[k].Data
		}
	}
	weights, grads := p.layers[layer].Parameters()
	if p.optimisers[layer] == nil {
		p.optimisers[layer] = learner.NewAdamW(len(weights), 0)
	}
	p.optimisers[layer].Step(weights, grads, p.rate)
}

// loss returns the batch's mean loss and leaves its gradient in p.dy. Class scores are
// taken for log-probabilities even where the rule has not normalised them: ugm depends on it.
func (p *part) loss(said learner.Matrix) (loss float32) {
	p.dy.Resize(said.Rows, said.Cols)
	clear(p.dy.Data)
	share := 1 / float32(said.Cols)
	for i, row := range p.pass.rows {
		if !p.plan.Task.Numeric() {
			at := int(p.targets[row])*said.Cols + i
			loss -= said.Data[at]
			p.dy.Data[at] = -share
		} else {
			miss := said.Data[i] - (p.targets[row]-p.units.Mean)/p.units.Spread
			loss += miss * miss
			p.dy.Data[i] = 2 * miss * share
		}
	}
	return loss * share
}

// answer returns the finished pass's class probabilities, or values in the user's units, with a column for each sample.
// It has no Data if the node was down or runs no head.
func (p *part) answer() learner.Matrix {
	scores := p.said[p.depth-1]
	if scores.Data == nil || !p.pass.draw.Up(p.slot) {
		return learner.Matrix{}
	}
	p.prediction.Resize(scores.Rows, scores.Cols)
	p.plan.Task.Interpret(p.prediction, scores, p.units)
	return p.prediction
}
