package learner

import (
	"errors"
	"slices"
)

func (e *netEncoder) Marshal() []byte {
	return MarshalModel(describe("encoder", e.sizes()), map[string][]float32{
		"weights":    e.net.Weights,
		"brightness": {e.brightness},
		"mean":       e.scaling.Mean,
		"spread":     e.scaling.Spread,
		"ramps":      e.ramps,
		"folds":      e.folds.tensor(),
		"gaps":       e.gapCosts,
		"low":        e.habits.low,
		"high":       e.habits.high,
	})
}

func (e *netEncoder) sizes() map[string]*int {
	return map[string]*int{
		"details": &e.lens.details, "spans": &e.lens.spans,
		"values": &e.scaling.Width, "height": &e.shape.Height, "width": &e.shape.Width, "channels": &e.shape.Channels,
		"hidden": &e.hidden, "latent": &e.latent, "steady": &e.habits.steady,
		"filters": &e.texture.filters, "stride": &e.texture.stride,
	}
}

// consistent reports whether the encoder's sizes agree with each other and with a number of weights.
func (e *netEncoder) consistent(weights int) bool {
	scaled := len(e.scaling.Mean) // 0 for pixels
	columns := scaled - len(e.folds)
	switch {
	case e.latent == 0, scaled == 0 && e.lens != (lens{}):
		return false
	case scaled != 0 && scaled != e.scaling.Width, len(e.scaling.Spread) != scaled:
		return false
	case len(e.ramps) != 0 && len(e.ramps) != 2*scaled, len(e.gapCosts) != 0 && len(e.gapCosts) != columns:
		return false
	case len(e.habits.low)*e.lens.blocks() != columns, len(e.habits.high) != len(e.habits.low):
		return false
	}
	size := denseSize(e.widths()...)
	if s := e.shape; e.texture.filters > 0 {
		pixels := int64(s.Height) * int64(s.Width) * int64(s.Channels)
		if scaled != 0 || !e.texture.suits(s) || pixels != int64(e.scaling.Width) {
			return false
		}
		f := e.texture.filter(s)
		size += denseSize(f.Height*f.Width*s.Channels, f.Channels)
	}
	return size == int64(weights)
}

// UnmarshalEncoder undoes [Encoder.Marshal]. It refuses shapes and weights that no training gives.
func UnmarshalEncoder(data []byte) (Encoder, error) {
	var e netEncoder
	tensors, err := readSized(data, "encoder", e.sizes())
	if err != nil {
		return nil, err
	}
	if s := e.shape; e.texture == (texture{}) && s.Colour() && min(s.Height, s.Width) >= minConvSide {
		e.texture = texture{filters: 16, stride: leastStride(s)} // what a colour encoder has if its file names none
	}
	weights, mean, spread, brightness := tensors["weights"], tensors["mean"], tensors["spread"], tensors["brightness"]
	e.scaling.Mean, e.scaling.Spread = mean, spread
	e.ramps, e.gapCosts = tensors["ramps"], tensors["gaps"]
	e.habits.low, e.habits.high = tensors["low"], tensors["high"]
	var foldsFit bool
	e.folds, foldsFit = readFolds(tensors["folds"], len(mean))
	if !foldsFit || !e.consistent(len(weights)) || len(brightness) != 1 {
		return nil, errors.New("encoder file's tensors do not match its shape: train again")
	}
	if !Sane(weights) || !Sane(brightness) || !Sane(e.ramps) ||
		!Finite(mean, spread, e.gapCosts, e.habits.low, e.habits.high) || (len(spread) > 0 && slices.Min(spread) <= 0) {
		return nil, errors.New("encoder file holds absurd or non-finite numbers: train again")
	}
	e.brightness, e.net = brightness[0], e.newNet()
	copy(e.net.Weights, weights)
	return &e, nil
}
