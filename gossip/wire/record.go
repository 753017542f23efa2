package wire

import (
	"fmt"
	"math"
	"slices"

	"patchwork/internal/floats"
	"patchwork/topology"
)

// Record is all that a node knows of one span: the latents that reached it, and
// its own answers.
type Record struct {
	Span    Span    `cbor:"1,keyasint"`
	Parcels Parcels `cbor:"2,keyasint"` // omitempty would encode them twice
	Answers Answers `cbor:"3,keyasint"`
}

// Slots returns the slots whose parcels the record has.
func (r Record) Slots() topology.Set {
	var slots topology.Set
	for _, parcel := range r.Parcels {
		slots.Add(parcel.Slot)
	}
	return slots
}

// Shape is the size of one sample's parts in every record of a mesh.
type Shape struct {
	// Latent is the bytes of one node's latent, and Outputs the most numbers in one answer. A head from before a class
	// was added gives fewer.
	Latent, Outputs int
	// A mesh that predicts its own sensors has no outputs. Its estimates have so many horizons, the present included,
	// and a node has at most so many sensors.
	Horizons, Sensors int
}

// Check says what is wrong with a record, if anything is. A store takes no record
// that fails it, and neither does a sink.
func (r Record) Check(shape Shape) error {
	if !r.Span.Valid() {
		return fmt.Errorf("%d samples from sample %d are outside the limits", r.Span.Count, r.Span.First)
	}
	for _, parcel := range r.Parcels {
		fits := len(parcel.Data) == 0 || len(parcel.Data) == r.Span.Count*shape.Latent
		if !fits || parcel.Slot < 0 || parcel.Slot >= topology.MaxNodes {
			return fmt.Errorf("the latents of slot %d do not fit sample %d", parcel.Slot, r.Span.First)
		}
	}
	a := r.Answers
	if len(a.Heard)+len(a.Outputs)+len(a.Bounds)+len(a.Estimates) == 0 {
		return nil
	}
	heardFits := len(a.Heard) == 1 || len(a.Heard) == r.Span.Count
	width := len(a.Outputs) / r.Span.Count
	outputsFit := width >= min(2, shape.Outputs) && width <= shape.Outputs && len(a.Outputs) == r.Span.Count*width
	if !heardFits || a.Model == (Hash{}) || !outputsFit {
		return fmt.Errorf("the answers do not fit sample %d", r.Span.First)
	}
	misfit := func(e Estimate) bool { return !e.fits(r.Span.Count, shape) }
	estimatesFit := !slices.ContainsFunc(a.Estimates, misfit) && slices.IsSortedFunc(a.Estimates, compareRows)
	if !estimatesFit || (len(a.Bounds) != 0 && len(a.Bounds) != 2*r.Span.Count) {
		return fmt.Errorf("the intervals do not fit sample %d", r.Span.First)
	}
	if !finite(a.Outputs) || !finite(a.Bounds) {
		return fmt.Errorf("the answer to sample %d is not a number", r.Span.First)
	}
	return nil
}

func finite(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) })
}

// Slice returns the rows from..to of a record that passes Check.
func (r Record) Slice(from, to int) Record {
	part := Record{Span: r.Span, Answers: r.Answers}
	part.Span.First += int64(from)
	part.Span.Count = to - from
	for _, parcel := range r.Parcels {
		part.Parcels = append(part.Parcels, parcel.Slice(from, to, r.Span.Count))
	}
	width := len(r.Answers.Outputs) / r.Span.Count
	part.Answers.Outputs = r.Answers.Outputs[from*width : to*width]
	if len(r.Answers.Bounds) > 0 {
		part.Answers.Bounds = r.Answers.Bounds[2*from : 2*to]
	}
	part.Answers.Estimates = Shift(r.Answers.EstimatesIn(from, to), -from)
	if len(r.Answers.Heard) > 1 {
		part.Answers.Heard = r.Answers.Heard[from:to]
	}
	return part
}

// Answers are the predictions for a run of samples. The zero value is what an
// untrained node has to say.
type Answers struct {
	Model Hash `cbor:"1,keyasint"`
	// Heard has one set for each sample, or a single one that holds for all. A
	// sample for which nobody was heard has no answer.
	Heard []topology.Set `cbor:"2,keyasint,omitempty"`
	// Outputs has each sample's class probabilities, or its value.
	Outputs floats.Slice `cbor:"3,keyasint,omitempty"`
	// Bounds has the two ends of each value's 90% interval. It is empty for classes, and if the model gives none.
	Bounds floats.Slice `cbor:"4,keyasint,omitempty"`
	// Estimates take the place of Outputs in a mesh that predicts its own sensors. They are in the order of their rows.
	Estimates []Estimate `cbor:"5,keyasint,omitempty"`
}

// AllHeard returns the nodes whose readings went into any of the answers.
func (a Answers) AllHeard() topology.Set {
	var heard topology.Set
	for _, set := range a.Heard {
		heard.Merge(set)
	}
	return heard
}

// HeardAt returns the nodes whose readings went into the answer at a row.
func (a Answers) HeardAt(row int) topology.Set {
	if len(a.Heard) == 0 {
		return nil
	}
	return a.Heard[min(row, len(a.Heard)-1)]
}
