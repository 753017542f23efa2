package collection

import (
	"cmp"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

// layoutsBucket maps numbers to layouts. It is made with the first one.
var layoutsBucket = []byte("layouts")

// recentLayouts is how many layouts are tried before another is added. More would suit a sink that collects from many
// models at once, and slow each write.
const recentLayouts = 8

// layout has the encoder of each slot, or zero for a slot that no row of it has had yet. Naming the encoders would take
// a live sample more room than its latents do, so its row refers to a layout.
type layout []wire.EncoderID

// packedRow is the parcels of one sample, which have no suspect latent and no two of one slot.
type packedRow struct {
	_      struct{} `cbor:",toarray"`
	Layout uint64
	Slots  topology.Set
	Data   []byte
}

// readParcels returns the parcels of a span, in the order of slots and encoders.
func readParcels(tx *bolt.Tx, key []byte) (wire.Parcels, error) {
	const array = 4 // the major type of CBOR, which is in the top three bits
	sealed := tx.Bucket(latentsBucket).Get(key)
	if len(sealed) == 0 || sealed[0]>>5 != array {
		return boltfile.Get[wire.Parcels](tx.Bucket(latentsBucket), key)
	}
	row, rowErr := boltfile.Unseal[packedRow](sealed)
	encoders, layoutErr := optional[layout](tx, layoutsBucket, boltfile.Key(row.Layout))
	if err := cmp.Or(rowErr, layoutErr); err != nil {
		return nil, err
	}
	count := row.Slots.Len()
	parcels := make(wire.Parcels, 0, count)
	for slot := range row.Slots.All() {
		if slot >= len(encoders) {
			return nil, fmt.Errorf("%w: a layout is missing", boltfile.ErrDamaged)
		}
		width := len(row.Data) / count
		data := row.Data[len(parcels)*width:][:width:width]
		parcels = append(parcels, wire.Parcel{Slot: slot, Encoder: encoders[slot], Data: data})
	}
	return parcels, nil
}

// writeParcels stores the parcels of a span. They must be in the order of slots.
func writeParcels(tx *bolt.Tx, key []byte, parcels wire.Parcels) (err error) {
	bucket := tx.Bucket(latentsBucket)
	bucket.FillPercent = pageFill
	var row packedRow
	packs := spanOf(key).Count == 1 && len(parcels) > 0
	for _, p := range parcels {
		packs = packs && !row.Slots.Has(p.Slot) && p.Encoder != 0 && p.Suspect.Len() == 0 &&
			len(p.Data) == len(parcels[0].Data)
		if packs {
			row.Slots.Add(p.Slot)
			row.Data = append(row.Data, p.Data...)
		}
	}
	if !packs {
		return bucket.Put(key, boltfile.Seal(parcels))
	}
	row.Layout, err = findLayout(tx, parcels)
	return cmp.Or(err, bucket.Put(key, boltfile.Seal(row)))
}

// findLayout returns the number of a layout that names the parcels' encoders. It completes or adds one if need be.
func findLayout(tx *bolt.Tx, parcels wire.Parcels) (uint64, error) {
	bucket, err := tx.CreateBucketIfNotExists(layoutsBucket)
	if err != nil {
		return 0, err
	}
	last := bucket.Sequence()
	for number := last; number > 0 && last-number < recentLayouts; number-- {
		known, err := boltfile.Get[layout](bucket, boltfile.Key(number))
		if err != nil {
			return 0, err
		}
		switch completed, fits := known.with(parcels); {
		case fits && slices.Equal(completed, known):
			return number, nil
		case fits:
			return number, bucket.Put(boltfile.Key(number), boltfile.Seal(completed))
		}
	}
	fresh, _ := layout{}.with(parcels)
	return last + 1, cmp.Or(bucket.SetSequence(last+1), bucket.Put(boltfile.Key(last+1), boltfile.Seal(fresh)))
}

// with returns a copy of the layout that names the parcels' encoders. It reports false if the layout names others.
func (l layout) with(parcels wire.Parcels) (layout, bool) {
	completed := make(layout, max(len(l), parcels[len(parcels)-1].Slot+1))
	copy(completed, l)
	for _, p := range parcels {
		if completed[p.Slot] != 0 && completed[p.Slot] != p.Encoder {
			return nil, false
		}
		completed[p.Slot] = p.Encoder
	}
	return completed, true
}
