package learner

import (
	"errors"
	"slices"
)

// Marshal returns the encoder, with its scaling and what its Watch knows, as a
// model file. Equal encoders give equal bytes.
func (e *Encoder) Marshal() []byte {
	return MarshalModel(describe("encoder", e.sizes()), map[string][]float32{
		"weights":    e.net.Weights,
		"brightness": {e.brightness},
		"mean":       e.scaling.Mean,
		"spread":     e.scaling.Spread,
		"ramps":      e.ramps,
		"low":        e.habits.low,
		"high":       e.habits.high,
	})
}

func (e *Encoder) sizes() map[string]*int {
	return map[string]*int{
		"values": &e.scaling.Width, "height": &e.shape.Height, "width": &e.shape.Width, "channels": &e.shape.Channels,
		"hidden": &e.hidden, "latent": &e.latent, "steady": &e.habits.steady,
		"filters": &e.texture.filters, "stride": &e.texture.stride,
	}
}

// consistent reports whether the encoder's sizes agree with each other and
// with a number of weights.
func (e *Encoder) consistent(weights int) bool {
	if len(e.ramps) != 0 && len(e.ramps) != 2*len(e.scaling.Mean) {
		return false
	}
	columns, size := len(e.scaling.Mean), denseSize(e.widths()...)
	if s := e.shape; e.texture.filters > 0 {
		if columns != 0 || !e.texture.suits(s) || int64(s.Height)*int64(s.Width)*int64(s.Channels) != int64(e.scaling.Width) {
			return false
		}
		f := e.texture.filter(s)
		size += denseSize(f.Height*f.Width*s.Channels, f.Channels)
	}
	return e.latent > 0 && size == int64(weights) && (columns == 0 || columns == e.scaling.Width) &&
		len(e.scaling.Spread) == columns && len(e.habits.low) == columns && len(e.habits.high) == columns
}

// UnmarshalEncoder undoes Marshal. It refuses shapes and weights that no training gives.
func UnmarshalEncoder(data []byte) (*Encoder, error) {
	var e Encoder
	tensors, err := readSized(data, "encoder", e.sizes())
	if err != nil {
		return nil, err
	}
	if s := e.shape; e.texture == (texture{}) && s.Colour() && min(s.Height, s.Width) >= minConvSide {
		e.texture = texture{filters: 16, stride: leastStride(s)} // what a colour encoder has if its file names none
	}
	weights, mean, spread := tensors["weights"], tensors["mean"], tensors["spread"]
	e.scaling.Mean, e.scaling.Spread, e.ramps = mean, spread, tensors["ramps"]
	e.habits.low, e.habits.high = tensors["low"], tensors["high"]
	brightness := tensors["brightness"]
	if !e.consistent(len(weights)) || len(brightness) != 1 {
		return nil, errors.New("encoder file's tensors do not match its shape: train again")
	}
	if !Sane(weights) || !Sane(brightness) || !Sane(e.ramps) ||
		!Finite(mean, spread, e.habits.low, e.habits.high) ||
		len(spread) > 0 && slices.Min(spread) <= 0 {
		return nil, errors.New("encoder file holds absurd or non-finite numbers: train again")
	}
	e.brightness, e.net = brightness[0], e.newNet()
	copy(e.net.Weights, weights)
	return &e, nil
}
