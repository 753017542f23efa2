package lockstep

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"patchwork/learner"
)

// Parameters is the number of weights that the node trains.
func (p *Part) Parameters() (count int) {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		count += len(weights)
	}
	return count
}

// Fits reports whether readings are of the kind and width that the part was trained on.
func (p *Part) Fits(readings learner.Readings) bool { return p.scaling.Fits(readings) }

func (p *Part) appendWeights(all []float32) []float32 {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		all = append(all, weights...)
	}
	return all
}

func (p *Part) setWeights(all []float32) {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		all = all[copy(weights, all):]
	}
}

// Clone returns a part with the same weights and its own buffers, for another pass to use.
func (p *Part) Clone() *Part {
	clone := newPart(p.plan, p.slot, p.scaling)
	clone.mean, clone.spread = p.mean, p.spread
	clone.setWeights(p.appendWeights(nil))
	return clone
}

// Marshal returns the node's model file. Before Finish it is a checkpoint, which also holds
// the best weights so far. The optimiser's moments are left out: they recover in a few steps.
func (p *Part) Marshal() []byte {
	return learner.MarshalModel(
		map[string]string{"method": p.plan.Method, "slot": strconv.Itoa(p.slot)},
		map[string][]float32{
			"weights":       p.appendWeights(nil),
			"best_weights":  p.review.best,
			"best_loss":     {p.review.bestLoss},
			"input_mean":    p.scaling.Mean,
			"input_spread":  p.scaling.Spread,
			"target_mean":   {p.mean},
			"target_spread": {p.spread},
		})
}

// UnmarshalPart undoes Marshal for a node whose readings have the given width.
// Every size comes from the plan, and a file that disagrees is refused.
func UnmarshalPart(plan Plan, slot, width int, data []byte) (*Part, error) {
	meta, tensors, err := learner.UnmarshalModel(data)
	if err != nil {
		return nil, err
	}
	if meta["method"] != plan.Method || meta["slot"] != strconv.Itoa(slot) {
		return nil, fmt.Errorf("the model is %q for slot %q, not %s for slot %d: train again", meta["method"], meta["slot"], plan.Method, slot)
	}
	misfit := errors.New("the model does not fit this node's readings and neighbours: train again")
	scaling := learner.Scaling{Width: width, Mean: tensors["input_mean"], Spread: tensors["input_spread"]}
	if columns := len(scaling.Mean); len(scaling.Spread) != columns || columns != 0 && columns != width {
		return nil, misfit
	}
	p := newPart(plan, slot, scaling)
	weights, best := tensors["weights"], tensors["best_weights"]
	if len(weights) != p.Parameters() || len(best) != 0 && len(best) != len(weights) {
		return nil, misfit
	}
	scalars := slices.Concat(tensors["best_loss"], tensors["target_mean"], tensors["target_spread"])
	if len(scalars) != 3 || !learner.Sane(weights) || !learner.Sane(best) ||
		!learner.Finite(scalars, scaling.Mean, scaling.Spread) {
		return nil, errors.New("the model holds values that no training gives: train again")
	}
	p.setWeights(weights)
	p.review.best, p.review.bestLoss, p.mean, p.spread = best, scalars[0], scalars[1], scalars[2]
	return p, nil
}
