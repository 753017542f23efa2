package wire

import (
	"bytes"

	"patchwork/topology"
)

// Holding says whose parcels a node has stored for a span.
type Holding struct {
	Span Span
	Have topology.Set
}

// Shared reports whether neighbours should complete each other's copies of the span. One that was played under
// injected faults is meant to stay incomplete.
func (h Holding) Shared() bool { return h.Span.Valid() && h.Span.Take == 0 && h.Have.Len() > 0 }

// Digest is zero for a holding that is not shared. The digest of many holdings is the XOR of theirs.
func (h Holding) Digest() uint64 {
	if !h.Shared() {
		return 0
	}
	digest := Scramble(uint64(h.Span.First), uint64(h.Span.Count))
	for _, bits := range bytes.TrimRight(h.Have, "\x00") {
		digest = Scramble(digest, uint64(bits))
	}
	return digest
}

// Stretch sums up the shared spans that start at From or later, and before To.
type Stretch struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
	Digest   uint64
}

// Pull asks a neighbour for the latents that the sender lacks in a range of samples. It lists the sender's newest
// holdings in that range one by one, and gives only a digest of the older ones.
type Pull struct {
	// ID pairs the pull with its reply.
	ID uint32 `cbor:"1,keyasint"`
	// Older sums up the older part of the range. Held lists all that the sender has from Older.To up to To.
	Older Stretch  `cbor:"2,keyasint"`
	To    int64    `cbor:"3,keyasint"`
	Held  Holdings `cbor:"4,keyasint,omitempty"`
	// Bytes is about how large the reply may be.
	Bytes int `cbor:"5,keyasint"`
}

// Pulled answers a Pull.
type Pulled struct {
	ID uint32 `cbor:"1,keyasint"`
	// Records have the parcels that the listed holdings lack, newest first, and no answers.
	Records []Lacked `cbor:"2,keyasint,omitempty"`
	// Rest, unless it is zero, says that the spans which start before it did not fit in the reply.
	Rest int64 `cbor:"3,keyasint,omitempty"`
	// Parts divides the older stretch, oldest first, if the sender's digest of it differs.
	Parts []Stretch `cbor:"4,keyasint,omitempty"`
}

// Lacked is the parcels of a span that a neighbour lacks.
type Lacked struct {
	_       struct{} `cbor:",toarray"`
	Span    Span
	Parcels Parcels
}

// MaxHoldings caps the holdings that one Pull lists. More would save round trips, and lengthen the worst listing.
const MaxHoldings = 256

// Holdings is a list of holdings, newest first, as runs of evenly spaced spans with the same parcels. An hour of live
// samples is usually a single run.
type Holdings []holdingRun

type holdingRun struct {
	_ struct{} `cbor:",toarray"`
	// Step is what to add to the previous span's first sample, which starts as zero.
	Step           int64
	Repeats, Count int
	Have           topology.Set
}

// PackHoldings lists shared holdings.
func PackHoldings(holdings []Holding) Holdings {
	var runs Holdings
	var previous int64
	for _, h := range holdings {
		step := h.Span.First - previous
		previous = h.Span.First
		last := len(runs) - 1
		if last >= 0 && runs[last].Step == step && runs[last].Count == h.Span.Count && runs[last].Have.Equal(h.Have) {
			runs[last].Repeats++
		} else {
			runs = append(runs, holdingRun{Step: step, Repeats: 1, Count: h.Span.Count, Have: h.Have})
		}
	}
	return runs
}

// Unpack returns the first [MaxHoldings] holdings, by span.
func (runs Holdings) Unpack() map[Span]topology.Set {
	holdings := map[Span]topology.Set{}
	var first int64
	left := MaxHoldings
	for _, run := range runs {
		for range min(run.Repeats, left) {
			first += run.Step
			holdings[Span{First: first, Count: run.Count}] = run.Have
			left--
		}
	}
	return holdings
}
