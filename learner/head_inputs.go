package learner

import (
	"math"
	"math/rand/v2"
	"slices"
)

// headInputs turns a batch of latents into the head's input: begin, then
// perhaps mask and keepOnly, then load.
type headInputs struct {
	x       Matrix
	width   int
	offsets []int // of each sample in the latents' Data
	heard   []int // how many nodes each sample has
}

// flags returns the row of x that holds 1 where the slot is present, else 0.
func (in *headInputs) flags(slot int) []float32 { return in.x.Row((slot+1)*(in.width+1) - 1) }

// values returns the rows of x that hold the slot's latent.
func (in *headInputs) values(slot int) Matrix {
	return in.x.Slice(slot*(in.width+1), slot*(in.width+1)+in.width)
}

func (in *headInputs) slots() int { return in.x.Rows / (in.width + 1) }

// begin starts a batch of rows, in which a slot is present if it has a latent.
func (in *headInputs) begin(l Latents, rows []int) {
	in.width = l.Width
	in.x.Resize(l.Slots*(l.Width+1), len(rows))
	in.offsets = in.offsets[:0]
	for _, row := range rows {
		in.offsets = append(in.offsets, row*l.Slots*l.Width)
	}
	in.heard = slices.Grow(in.heard[:0], len(rows))[:len(rows)]
	clear(in.heard)
	for slot := range l.Slots {
		flags, latents := in.flags(slot), l.Data[slot*l.Width:]
		clear(flags)
		for i, offset := range in.offsets {
			if latents[offset] != Missing {
				flags[i] = 1
				in.heard[i]++
			}
		}
	}
}

// mask drops a random share of each sample's nodes, but never the last: a
// node that answers has at least itself.
func (in *headInputs) mask(rng *rand.Rand) {
	slots, stride := in.slots(), (in.width+1)*in.x.Cols
	flags := in.x.Data[in.width*in.x.Cols:]
	for i, left := range in.heard {
		share := math.Pow(rng.Float64(), maskSkew)
		keep := left - int(share*float64(left))
		in.heard[i] = keep
		// This is selection sampling: each present slot is kept with the probability keep/left.
		// It is written without branches, because they would be mispredicted half the time.
		state := rng.Uint32()
		for slot := range slots {
			flag := &flags[slot*stride+i]
			present := int(*flag)
			state = state*1664525 + 1013904223                // a linear congruential generator
			draw := int64(uint64(state) * uint64(left) >> 32) // uniform in 0..left-1
			chosen := int(uint64(draw-int64(keep)) >> 63)     // 1 if draw < keep, else 0
			kept := present & chosen
			*flag = float32(kept)
			keep -= kept
			left -= present
		}
	}
}

// keepOnly drops the slots that are not known.
func (in *headInputs) keepOnly(known []bool) {
	for slot, isKnown := range known {
		if isKnown {
			continue
		}
		for i, flag := range in.flags(slot) {
			in.heard[i] -= int(flag)
		}
		clear(in.flags(slot))
	}
}

// load fills in the latents of the slots that are present, and returns the input.
func (in *headInputs) load(l Latents) Matrix {
	for slot := range l.Slots {
		flags, values := in.flags(slot)[:len(in.offsets)], in.values(slot)
		for feature := range l.Width {
			row, latents := values.Row(feature)[:len(in.offsets)], l.Data[slot*l.Width+feature:]
			for i, offset := range in.offsets {
				row[i] = latentValues[latents[offset]] * flags[i]
			}
		}
	}
	return in.x
}

// jitter adds noise to the loaded latents that are present.
func (in *headInputs) jitter(size float32, noise noise, rng *rand.Rand) {
	for slot := range in.slots() {
		flags, values := in.flags(slot), in.values(slot)
		for feature := range in.width {
			row := values.Row(feature)[:len(flags)]
			for i, n := range noise.draw(len(flags), rng) {
				row[i] += size * n * flags[i]
			}
		}
	}
}

// latentValues is the head's input for each byte of a latent.
var latentValues = func() (values [256]float32) {
	for b := range values {
		values[b] = latentGain * float32(int8(b))
	}
	return values
}()
