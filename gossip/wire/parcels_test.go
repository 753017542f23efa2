package wire

import (
	"math"
	"reflect"
	"testing"

	"patchwork/topology"
)

var someParcels = Parcels{
	{Slot: 3},
	{Slot: 200, Encoder: math.MaxUint32, Data: []byte{1, 2, 0x80}, Suspect: topology.SetOf(9), Hops: 7},
}

func TestParcelsSurviveARecord(t *testing.T) {
	for _, parcels := range []Parcels{nil, someParcels} {
		got, err := Unmarshal[Record](Marshal(Record{Parcels: parcels}))
		if err != nil || !reflect.DeepEqual(got.Parcels, parcels) {
			t.Errorf("%+v came back as %+v, %v", parcels, got.Parcels, err)
		}
	}
	data, _ := someParcels.MarshalBinary()
	for end := 1; end < len(data); end++ {
		if new(Parcels).UnmarshalBinary(data[:end]) == nil {
			t.Errorf("the first %d of %d bytes were taken", end, len(data))
		}
	}
}

func FuzzParcels(f *testing.F) {
	data, _ := someParcels.MarshalBinary()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var parcels Parcels
		if parcels.UnmarshalBinary(data) != nil {
			return
		}
		if again, err := Unmarshal[Parcels](Marshal(parcels)); err != nil || !reflect.DeepEqual(again, parcels) {
			t.Errorf("%+v came back as %+v, %v", parcels, again, err)
		}
	})
}
