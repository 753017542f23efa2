// Package layers owns the layers that only the larger models need: pooling,
// normalisation, attention, the LSTM, and ways to wire layers side by side. It
// keeps no learned state outside the weights that a layer is lent, so averaging
// a net's weights averages all of it.
//
// Images, time windows and token sequences share one layout: a group of rows
// for each position, and within it a row for each channel. A group is one run
// of memory, so every layer works on it with the kernel's vector loops.
package layers

import "math/rand/v2"

// weightless gives a layer with nothing to learn its Init.
type weightless struct{}

func (weightless) Init([]float32, *rand.Rand) {}
