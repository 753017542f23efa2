package wire

import "patchwork/topology"

// MaxSpan caps the samples in a span. Messages cost more than bytes, so replays
// use spans of this size.
const MaxSpan = 512

// Span is a run of consecutive samples that travel together.
type Span struct {
	_     struct{} `cbor:",toarray"`
	First int64
	Count int
	// Take is zero, except for samples that are played under injected faults. Each such playing has its own take, as in
	// filming, so that its parcels never mix with another's.
	Take uint64
}

// Valid reports whether the span is within the limits.
func (s Span) Valid() bool {
	return s.First >= 0 && s.First < 1<<62 && s.Count > 0 && s.Count <= MaxSpan
}

// End returns the sample after the span's last.
func (s Span) End() int64 { return s.First + int64(s.Count) }

// Parcel is one node's latents for a span.
type Parcel struct {
	_    struct{} `cbor:",toarray"`
	Slot int
	// Encoder is zero, and Data empty, if the node has nothing to add. It says so,
	// and nobody waits for it.
	Encoder EncoderID
	Data    []byte
	// Suspect has the rows at which the node doubts its sensor.
	Suspect topology.Set
	// Hops counts the links that the parcel has crossed.
	Hops int
}

// Slice returns the rows from..to of a parcel of count rows.
func (p Parcel) Slice(from, to, count int) Parcel {
	width, suspect := len(p.Data)/count, p.Suspect
	p.Data, p.Suspect = p.Data[from*width:to*width], nil
	for row := range suspect.All() {
		if row >= from && row < to {
			p.Suspect.Add(row - from)
		}
	}
	return p
}

// Latents carries parcels to a neighbour, and announces which the sender has.
type Latents struct {
	_       struct{} `cbor:",toarray"`
	Span    Span
	Have    topology.Set
	Parcels Parcels
	// Earlier counts the messages that went before on this link, for this span. A gap
	// shows that links come and go, and Lossy passes that on.
	Earlier int
	Lossy   bool
	// Level has those of the sender's neighbours that are level with it, which means that they also hold all of
	// Have. The receiver may not hear them itself.
	Level topology.Set
	// Fault travels with a faulty span, which may reach a node before its readings.
	Fault *topology.Fault
}
