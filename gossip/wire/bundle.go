package wire

import (
	"cmp"
	"slices"

	"patchwork/topology"
)

// Bundle carries several nodes' latents for one live sample. It leaves out all that both ends of the link know, because
// on a radio it is most of the traffic.
type Bundle struct {
	_      struct{} `cbor:",toarray"`
	Sample int64
	// Data has the latents of Slots, in order. They come from the encoders that the sender's head names, and Encoders
	// is the checksum of those. So a receiver with another head cannot misread them.
	Slots    topology.Set
	Data     []byte
	Encoders uint32
	// Others are the parcels that are empty, suspect, or from another encoder.
	Others Parcels
}

// NewBundle packs the parcels of one sample. Encoders has, by slot, those of the head that the receiver is believed
// to hold, and may be nil.
func NewBundle(sample int64, parcels []Parcel, encoders []EncoderID) *Bundle {
	bundle := &Bundle{Sample: sample}
	bySlot := func(a, b Parcel) int { return cmp.Compare(a.Slot, b.Slot) }
	for _, parcel := range slices.SortedFunc(slices.Values(parcels), bySlot) {
		named := parcel.Slot < len(encoders) && parcel.Encoder == encoders[parcel.Slot]
		if named && parcel.Encoder != 0 && parcel.Suspect.Len() == 0 {
			bundle.Slots.Add(parcel.Slot)
			bundle.Data = append(bundle.Data, parcel.Data...)
		} else {
			bundle.Others = append(bundle.Others, parcel)
		}
	}
	bundle.Encoders = checksum(encoders, bundle.Slots)
	return bundle
}

// Span returns the span of the bundle's one sample.
func (b *Bundle) Span() Span { return Span{First: b.Sample, Count: 1} }

// Unpack returns the parcels, given the encoders of the receiver's head and the width of a latent. It reports false,
// and returns only Others, if the rest come from other encoders.
func (b *Bundle) Unpack(encoders []EncoderID, width int) (parcels []Parcel, whole bool) {
	count := b.Slots.Len()
	if len(b.Data) != count*width || !topology.Full(len(encoders)).Covers(b.Slots) {
		return b.Others, false
	}
	if b.Encoders != checksum(encoders, b.Slots) {
		return b.Others, false
	}
	parcels = make([]Parcel, 0, count+len(b.Others))
	for slot := range b.Slots.All() {
		data := b.Data[len(parcels)*width:][:width:width]
		parcels = append(parcels, Parcel{Slot: slot, Encoder: encoders[slot], Data: data})
	}
	return append(parcels, b.Others...), true
}

func checksum(encoders []EncoderID, slots topology.Set) uint32 {
	var sum uint64
	for slot := range slots.All() {
		sum = Scramble(sum, uint64(encoders[slot]))
	}
	return uint32(sum)
}
