package collection

import (
	"cmp"
	"path/filepath"
	"reflect"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

func TestParcelsReadBackAsTheyWereWrittenWhateverTheirEncoders(t *testing.T) {
	parcel := func(slot int, encoder wire.EncoderID) wire.Parcel {
		return wire.Parcel{Slot: slot, Encoder: encoder, Data: []byte{byte(slot), byte(encoder)}}
	}
	suspect := parcel(1, 7)
	suspect.Suspect.Add(0)
	rows := []wire.Parcels{
		{parcel(1, 7)}, {parcel(0, 5), parcel(1, 7), parcel(9, 8)}, {parcel(0, 6), parcel(1, 7)}, {parcel(0, 5)},
		{parcel(0, 5), parcel(0, 6)}, {suspect},
	}
	key := func(row int) []byte { return boltfile.SpanKey(wire.Span{First: int64(row), Count: 1}) }
	c := &Collection{path: filepath.Join(t.TempDir(), File)}
	err := c.update(func(tx *bolt.Tx) (err error) {
		for row, parcels := range rows {
			err = cmp.Or(err, writeParcels(tx, key(row), parcels))
		}
		for row, want := range rows {
			if got, err := readParcels(tx, key(row)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%v came back as %v, with %v", want, got, err)
			}
		}
		if layouts := tx.Bucket(layoutsBucket).Sequence(); layouts != 2 {
			t.Errorf("%d layouts, want 2", layouts)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
