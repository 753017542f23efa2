package learner

import (
	"errors"
	"slices"
)

// Marshal returns the encoder, with its scaling and what its Watch knows, as a
// model file. Equal encoders give equal bytes.
func (e *Encoder) Marshal() []byte {
	return MarshalModel(describe("encoder", e.sizes()), map[string][]float32{
		"weights": e.net.Weights,
		"mean":    e.scaling.Mean,
		"spread":  e.scaling.Spread,
		"low":     e.habits.low,
		"high":    e.habits.high,
	})
}

func (e *Encoder) sizes() map[string]*int {
	return map[string]*int{"width": &e.scaling.Width, "hidden": &e.hidden, "latent": &e.latent, "steady": &e.habits.steady}
}

// UnmarshalEncoder undoes Marshal. It refuses shapes and weights that no training gives.
func UnmarshalEncoder(data []byte) (*Encoder, error) {
	var e Encoder
	tensors, err := readSized(data, "encoder", e.sizes())
	if err != nil {
		return nil, err
	}
	weights, mean, spread := tensors["weights"], tensors["mean"], tensors["spread"]
	e.scaling.Mean, e.scaling.Spread = mean, spread
	e.habits.low, e.habits.high = tensors["low"], tensors["high"]
	columns := len(mean)
	if min(e.hidden, e.latent) < 1 || columns != 0 && columns != e.scaling.Width ||
		len(spread) != columns || len(e.habits.low) != columns || len(e.habits.high) != columns ||
		denseSize(e.widths()...) != int64(len(weights)) {
		return nil, errors.New("encoder file's tensors do not match its shape: train again")
	}
	if !Sane(weights) ||
		slices.ContainsFunc(slices.Concat(mean, spread, e.habits.low, e.habits.high), func(v float32) bool { return !finite(v) }) ||
		columns > 0 && slices.Min(spread) <= 0 {
		return nil, errors.New("encoder file holds absurd or non-finite numbers: train again")
	}
	e.net = e.newNet()
	copy(e.net.Weights, weights)
	return &e, nil
}
