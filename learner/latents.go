package learner

import "bytes"

// Missing is the first byte of a latent that is absent. A latent's bytes are
// signed and lie in -127..127, so no real latent starts with it.
const Missing = 0x80

// latentSteps is the byte that stands for an encoder output of 1.
const latentSteps = 127

// coarseStep is a power of two. Doubling it saves a bit in each byte of a coarse latent, and doubles its error.
const coarseStep = 8

// Latents holds every node's latent for a run of samples: for each sample,
// for each of Slots slots, Width bytes.
type Latents struct {
	Slots, Width int
	Data         []byte
}

// NewLatents returns latents that are all missing.
func NewLatents(samples, slots, width int) Latents {
	return Latents{Slots: slots, Width: width, Data: bytes.Repeat([]byte{Missing}, samples*slots*width)}
}

// Len returns the number of samples.
func (l Latents) Len() int {
	if len(l.Data) == 0 {
		return 0
	}
	return len(l.Data) / (l.Slots * l.Width)
}

// At returns one slot's latent for one sample, sharing Data.
func (l Latents) At(sample, slot int) []byte {
	return l.Data[(sample*l.Slots+slot)*l.Width:][:l.Width]
}

// Has reports whether the slot's latent for the sample is present.
func (l Latents) Has(sample, slot int) bool { return l.At(sample, slot)[0] != Missing }

// Put sets one slot's latent for one sample.
func (l Latents) Put(sample, slot int, latent []byte) { copy(l.At(sample, slot), latent) }

// Fill sets a slot's latent for each sample in turn, from an encoder's output.
func (l Latents) Fill(slot int, latents []byte) {
	for sample := range len(latents) / l.Width {
		l.Put(sample, slot, latents[sample*l.Width:])
	}
}

// Coarsen rounds latents in place to one step in coarseStep, so that they compress to about
// half. The error is below the noise that an encoder is trained with, and far below the head's.
func Coarsen(latents []byte) {
	for i, b := range latents {
		if b != Missing {
			latents[i] = b&^(coarseStep-1) + coarseStep/2
		}
	}
}

// Covers reports whether the slot has a latent for any of rows.
func (l Latents) Covers(slot int, rows []int) bool {
	for _, row := range rows {
		if l.Has(row, slot) {
			return true
		}
	}
	return false
}
