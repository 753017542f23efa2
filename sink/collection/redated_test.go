package collection

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

func TestAReceiptRemovesOnlyItsSendersFromItsEra(t *testing.T) {
	db, err := boltfile.Open(filepath.Join(t.TempDir(), "collected.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	// add stores a sample that some slots were heard for, and checks the slots that every held sample then has.
	add := func(sample int64, heard topology.Set, want string) {
		t.Helper()
		span := wire.Span{First: sample, Count: 1}
		var parcels wire.Parcels
		for slot := range heard.All() {
			parcels = append(parcels, wire.Parcel{Slot: slot, Encoder: 1, Data: []byte{1}})
		}
		opinions := []opinion{{Answers: wire.Answers{Heard: []topology.Set{heard}}}}
		got := ""
		err := db.Update(func(tx *bolt.Tx) error {
			latents, _ := tx.CreateBucketIfNotExists(latentsBucket)
			answers, _ := tx.CreateBucketIfNotExists(answersBucket)
			return cmp.Or(
				latents.Put(boltfile.SpanKey(span), boltfile.Seal(parcels)),
				answers.Put(boltfile.SpanKey(span), boltfile.Seal(opinions)),
				dropRedated(tx, []wire.Summary{{Span: span, Read: heard}}),
				answers.ForEach(func(key, _ []byte) error {
					h, err := load(tx, key)
					got += fmt.Sprintf("%v/%d ", wire.Record{Parcels: h.parcels}.Slots(), len(h.opinions))
					return err
				}),
			)
		})
		if err != nil || got != want {
			t.Fatalf("the latents and the count of answers are %q, want %q (%v)", got, want, err)
		}
	}
	both := topology.SetOf(0, 1)
	add(wire.EraStart(5), both, "[0 1]/1 ")
	add(wire.EraStart(6), topology.SetOf(0), "[0 1]/1 [0]/1 ")
	add(wire.Receipt(5), topology.SetOf(0), "[1]/0 [0]/1 ")
	add(wire.EraStart(5)+1000, both, "[1]/0 [1]/0 [0]/1 ")
	add(wire.Receipt(5), both, "[0]/1 ")
}
