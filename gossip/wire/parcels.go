package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"patchwork/topology"
)

// Parcels go into CBOR as one byte string. A live sample has a parcel of a few bytes
// from every node, and decoding those field by field would be most of a node's or a sink's work.
type Parcels []Parcel

// parcelHeader counts the numbers before a parcel: its slot, encoder and hops, and the lengths
// of its data and its suspect rows, which follow.
const parcelHeader = 5

var errMalformedParcels = errors.New("malformed list of parcels")

// MarshalBinary writes the count, then for each parcel its header as varints and its bytes.
func (parcels Parcels) MarshalBinary() ([]byte, error) {
	if len(parcels) == 0 {
		return nil, nil
	}
	data := make([]byte, 0, len(parcels)*(3*parcelHeader+len(parcels[0].Data)))
	data = binary.AppendUvarint(data, uint64(len(parcels)))
	for _, p := range parcels {
		header := [parcelHeader]uint32{
			uint32(p.Slot), uint32(p.Encoder), uint32(p.Hops), uint32(len(p.Data)), uint32(len(p.Suspect)),
		}
		for _, word := range header {
			data = binary.AppendUvarint(data, uint64(word))
		}
		data = append(append(data, p.Data...), p.Suspect...)
	}
	return data, nil
}

// UnmarshalBinary is the inverse of MarshalBinary. The parcels share one copy of data.
func (parcels *Parcels) UnmarshalBinary(data []byte) error {
	count, size := binary.Uvarint(data)
	if size < 0 || count > topology.MaxNodes || count > uint64(len(data)/parcelHeader) {
		return errMalformedParcels
	}
	*parcels = nil
	data = bytes.Clone(data[size:])
	if count > 0 {
		*parcels = make(Parcels, count)
	}
	for i := range *parcels {
		var header [parcelHeader]uint64
		for j := range header {
			header[j], size = binary.Uvarint(data)
			if size <= 0 || header[j] > math.MaxUint32 {
				return errMalformedParcels
			}
			data = data[size:]
		}
		middle, end := header[3], header[3]+header[4]
		if end > uint64(len(data)) {
			return errMalformedParcels
		}
		p := &(*parcels)[i]
		p.Slot, p.Encoder, p.Hops = int(int32(header[0])), EncoderID(header[1]), int(int32(header[2]))
		if middle > 0 {
			p.Data = data[:middle:middle]
		}
		if end > middle {
			p.Suspect = data[middle:end:end]
		}
		data = data[end:]
	}
	if len(data) > 0 {
		return errMalformedParcels
	}
	return nil
}
