package lockstep

import (
	"slices"

	"patchwork/learner"
	"patchwork/learner/kernel"
)

// Part is one node's share of a model, and its place in the pass under way.
// Once its buffers have grown to the batch, it allocates nothing. It is not safe for concurrent use.
type Part struct {
	plan   Plan
	slot   int
	circle []int  // the node and its neighbours, ascending
	self   int    // the node's place in circle
	wanted []bool // by place: whether it has a use for what this node says

	scaling      learner.Scaling
	mean, spread float32 // of a numeric target, which the nets see standardised
	layers       []Layer
	optimisers   []*learner.AdamW
	rate         float32
	review       review

	pass     Pass
	readings learner.Readings
	targets  []float32
	depth    int                // layers that the pass goes through
	heard    [][]learner.Matrix // by layer and place in the circle
	said     []learner.Matrix   // by layer
	offers   [][][]float32      // by stage and place in the circle
	back     []learner.Matrix
	dy       learner.Matrix
	answer   learner.Matrix
}

// NewPart returns a node's untrained part, with its inputs scaled to the course's training rows.
func NewPart(course *Course, slot int, readings learner.Readings, targets []float32) *Part {
	p := newPart(course.plan, slot, learner.FitScaling(readings, course.fitted))
	units := course.plan.Task.FitUnits(targets, course.fitted)
	p.mean, p.spread = units.Mean, units.Spread
	return p
}

func newPart(plan Plan, slot int, scaling learner.Scaling) *Part {
	p := &Part{plan: plan, slot: slot, circle: plan.circle(slot), scaling: scaling, spread: 1, rate: learningRate}
	p.self = slices.Index(p.circle, slot)
	for _, other := range p.circle {
		p.wanted = append(p.wanted, plan.Predicts(other))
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
	p.review.bestLoss = unknown
	return p
}

// Circle is the slots of the node and its neighbours, ascending. Inboxes and offers go by place in it.
func (p *Part) Circle() []int { return p.circle }

// Begin starts a pass over some rows of the node's readings and returns its number
// of stages, which is the same on every node. A prediction needs no targets.
func (p *Part) Begin(pass Pass, readings learner.Readings, targets []float32) (stages int) {
	p.pass, p.readings, p.targets = pass, readings, targets
	p.depth = 1 + p.plan.Exchanges()
	if p.plan.Method == MAGS && pass.Purpose != Predict {
		p.depth -= p.plan.Gossip
	}
	switch pass.Purpose {
	case Train:
		return 2*p.depth - 1 // the last layer goes forward and back in one stage
	case Review:
		return len(p.plan.Graph)
	}
	return p.depth
}

// Run computes one stage. inbox holds what each place in the circle offered this node in
// the stage before; anything missing or of the wrong size counts as zeros. It must stay
// unchanged until the pass ends. Stage 0 ignores it, and the last stage offers nothing.
func (p *Part) Run(stage int, inbox [][]float32) {
	offers := p.Offers(stage)
	clear(offers)
	switch {
	case p.pass.Purpose == Review:
		p.pool(stage, inbox, offers)
	case !p.pass.Draw.Up(p.slot):
	case stage < p.depth-1:
		said := p.forward(stage, inbox)
		for k, wanted := range p.wanted {
			if wanted || k == p.self {
				offers[k] = said.Data
			}
		}
	case stage == p.depth-1:
		said := p.forward(stage, inbox)
		if said.Data == nil || p.pass.Purpose == Predict {
			return
		}
		if loss := p.loss(said); p.pass.Purpose == Validate {
			p.review.add(loss, said.Cols)
		} else {
			p.backward(stage, offers)
		}
	default:
		layer := 2*(p.depth-1) - stage
		p.dy.Resize(p.said[layer].Rows, p.said[layer].Cols)
		clear(p.dy.Data)
		for k, gradient := range inbox {
			if k == p.self {
				gradient = p.Offers(stage - 1)[k]
			}
			if len(gradient) == len(p.dy.Data) {
				kernel.Add(p.dy.Data, gradient)
			}
		}
		p.backward(layer, offers)
	}
}

// Offers returns what the node has for each place in its circle after a stage: nil if nothing.
// Running the next stage leaves it untouched, so neighbours may read it meanwhile.
func (p *Part) Offers(stage int) [][]float32 { return p.offers[stage%len(p.offers)] }

// Heard reports whether a place in the circle was heard in a forward stage after the first.
func (p *Part) Heard(stage, place int) bool { return p.heard[stage][place].Data != nil }

func (p *Part) forward(layer int, inbox [][]float32) learner.Matrix {
	heard := p.heard[layer]
	if layer == 0 {
		p.scaling.Load(&heard[0], p.readings, p.pass.Rows)
	} else {
		own := p.said[layer-1]
		for k, from := range p.circle {
			heard[k] = learner.Matrix{Rows: own.Rows, Cols: own.Cols}
			if len(inbox[k]) == len(own.Data) && p.pass.Draw.Link(layer-1, from, p.slot) {
				heard[k].Data = inbox[k]
			}
		}
		heard[p.self] = own
	}
	p.said[layer] = p.layers[layer].Forward(heard)
	return p.said[layer]
}

// backward carries p.dy through a layer and steps its weights. A gradient goes back only
// where something came from: as in the paper, a link's fate holds for the way back too.
func (p *Part) backward(layer int, offers [][]float32) {
	p.layers[layer].Backward(p.dy, p.back)
	for k := range offers {
		if layer > 0 && p.Heard(layer, k) {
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
func (p *Part) loss(said learner.Matrix) (loss float32) {
	p.dy.Resize(said.Rows, said.Cols)
	clear(p.dy.Data)
	share := 1 / float32(said.Cols)
	for i, row := range p.pass.Rows {
		if !p.plan.Task.Numeric() {
			at := int(p.targets[row])*said.Cols + i
			loss -= said.Data[at]
			p.dy.Data[at] = -share
		} else {
			miss := said.Data[i] - (p.targets[row]-p.mean)/p.spread
			loss += miss * miss
			p.dy.Data[i] = 2 * miss * share
		}
	}
	return loss * share
}

// Answer returns the finished pass's class probabilities, or values in the user's units, a
// column for each sample. It has no Data if the node was down or runs no head.
func (p *Part) Answer() learner.Matrix { return p.interpret(p.scores()) }

func (p *Part) scores() learner.Matrix {
	if !p.pass.Draw.Up(p.slot) {
		return learner.Matrix{}
	}
	return p.said[p.depth-1]
}

func (p *Part) interpret(scores learner.Matrix) learner.Matrix {
	if scores.Data == nil {
		return scores
	}
	p.answer.Resize(scores.Rows, scores.Cols)
	p.plan.Task.Interpret(p.answer, scores, learner.Units{Mean: p.mean, Spread: p.spread})
	return p.answer
}
