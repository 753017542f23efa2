package lockstep

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"patchwork/learner"
)

// parameters returns the number of weights that the node trains.
func (p *part) parameters() (count int) {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		count += len(weights)
	}
	return count
}

// fits reports whether readings are of the kind and width that the part was trained on.
func (p *part) fits(readings learner.Readings) bool { return p.scaling.Fits(readings) }

func (p *part) appendWeights(all []float32) []float32 {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		all = append(all, weights...)
	}
	return all
}

func (p *part) setWeights(all []float32) {
	for _, layer := range p.layers {
		weights, _ := layer.Parameters()
		all = all[copy(weights, all):]
	}
}

// clone returns a part with the same weights and its own buffers, for another pass to use.
func (p *part) clone() *part {
	clone := newPart(p.plan, p.slot, p.scaling)
	clone.units = p.units
	clone.setWeights(p.appendWeights(nil))
	return clone
}

// marshal returns the node's model file. Before finish it is a checkpoint, which also holds
// the best weights so far. The optimiser's moments are left out: they recover in a few steps.
func (p *part) marshal() []byte {
	return learner.MarshalModel(
		map[string]string{"method": p.plan.Method, "slot": strconv.Itoa(p.slot)},
		map[string][]float32{
			"weights":       p.appendWeights(nil),
			"best_weights":  p.validation.best,
			"best_loss":     {p.validation.bestLoss},
			"input_mean":    p.scaling.Mean,
			"input_spread":  p.scaling.Spread,
			"target_mean":   {p.units.Mean},
			"target_spread": {p.units.Spread},
		})
}

// unmarshalPart undoes marshal for a node whose readings have the given width.
// Every size comes from the plan, and a file that disagrees is refused.
func unmarshalPart(plan Plan, slot, width int, data []byte) (*part, error) {
	meta, tensors, err := learner.UnmarshalModel(data)
	if err != nil {
		return nil, err
	}
	if meta["method"] != plan.Method || meta["slot"] != strconv.Itoa(slot) {
		return nil, fmt.Errorf("the model is %q for slot %q, not %s for slot %d: train again",
			meta["method"], meta["slot"], plan.Method, slot)
	}
	misfit := errors.New("the model does not fit this node's readings and neighbours: train again")
	scaling := learner.Scaling{Width: width, Mean: tensors["input_mean"], Spread: tensors["input_spread"]}
	if columns := len(scaling.Mean); len(scaling.Spread) != columns || (columns != 0 && columns != width) {
		return nil, misfit
	}
	p := newPart(plan, slot, scaling)
	weights, best := tensors["weights"], tensors["best_weights"]
	if len(weights) != p.parameters() || (len(best) != 0 && len(best) != len(weights)) {
		return nil, misfit
	}
	scalars := slices.Concat(tensors["best_loss"], tensors["target_mean"], tensors["target_spread"])
	if len(scalars) != 3 || !learner.Sane(weights) || !learner.Sane(best) ||
		!learner.Finite(scalars, scaling.Mean, scaling.Spread) {
		return nil, errors.New("the model holds values that no training gives: train again")
	}
	p.setWeights(weights)
	p.validation.best, p.validation.bestLoss = best, scalars[0]
	p.units = learner.Units{Mean: scalars[1], Spread: scalars[2]}
	return p, nil
}
