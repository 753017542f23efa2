package collection

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/topology"
)

// ErrBadModel is for a head that this build cannot run.
var ErrBadModel = errors.New("the head cannot be used")

// want is a head that collected answers name, and that has not been fetched yet.
type want struct {
	// Holders are the nodes that have answered with it.
	Holders topology.Set `cbor:"1,keyasint"`
	// Samples covers those answers.
	Samples sampleRange `cbor:"2,keyasint"`
}

// runsHeads reports whether the mesh's method has heads that a sink can run on latents.
func (c *Collection) runsHeads() bool { return c.manifest.Method.Traits().SharedHead }

func hasModel(tx *bolt.Tx, model wire.Hash) bool { return tx.Bucket(modelsBucket).Get(model[:]) != nil }

// wantModels notes the heads that a node's records were answered with, since an old
// latent may be readable by no other.
func (c *Collection) wantModels(tx *bolt.Tx, slot int, lines []wire.Summary) error {
	named := map[wire.Hash]sampleRange{}
	for _, line := range lines {
		if c.runsHeads() && line.Read.Len() > 0 {
			named[line.Model] = named[line.Model].with(sampleRange{From: line.Span.First, To: line.Span.End()})
		}
	}
	for model, samples := range named {
		if hasModel(tx, model) {
			continue
		}
		err := revise(tx.Bucket(wantsBucket), model[:], false, func(w want) want {
			return want{Holders: w.Holders.Union(topology.SetOf(slot)), Samples: w.Samples.with(samples)}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// WantedModels lists the heads to ask a node for. First is the one that the node offers,
// if that is better than the sink's. Then come those that its collected answers name.
func (c *Collection) WantedModels(slot int, offered *wire.Entry) (wanted []wire.Hash, err error) {
	wantsOffered := offered != nil
	err = c.view(func(tx *bolt.Tx) error {
		best, err := boltfile.Get[*wire.Entry](tx.Bucket(metaBucket), headKey)
		wantsOffered = wantsOffered && offered.Beats(best, c.manifest.Members()) && !hasModel(tx, offered.Body)
		if err != nil || tx.Bucket(wantsBucket) == nil {
			return err
		}
		return tx.Bucket(wantsBucket).ForEach(func(key, sealed []byte) error {
			w, err := boltfile.Unseal[want](sealed)
			if w.Holders.Has(slot) {
				wanted = append(wanted, wire.Hash(key))
			}
			return err
		})
	})
	if wantsOffered {
		wanted = slices.Insert(wanted, 0, offered.Body)
	}
	return wanted, err
}

// ForgetHolder notes that a node cannot give a head, so that it is not asked again.
func (c *Collection) ForgetHolder(model wire.Hash, slot int) error {
	return c.update(func(tx *bolt.Tx) error {
		wants := tx.Bucket(wantsBucket)
		w, err := boltfile.Get[want](wants, model[:])
		w.Holders.Remove(slot)
		if err != nil || w.Holders.Len() == 0 {
			return cmp.Or(err, wants.Delete(model[:]))
		}
		return wants.Put(model[:], boltfile.Seal(w))
	})
}

// AddModel keeps a head for good, since old samples may need it. The answers that name
// it count as changed, because the sink can now fuse their latents.
func (c *Collection) AddModel(body []byte) error {
	if c.runsHeads() {
		if _, err := relay.DecodeModel(body); err != nil {
			return fmt.Errorf("%w: %w", ErrBadModel, err)
		}
	}
	model := wire.HashOf(body)
	return c.update(func(tx *bolt.Tx) error {
		w, err := boltfile.Get[want](tx.Bucket(wantsBucket), model[:])
		return cmp.Or(err, addChange(tx, change{Rerun: w.Samples}), tx.Bucket(wantsBucket).Delete(model[:]),
			tx.Bucket(modelsBucket).Put(model[:], boltfile.Seal(body)))
	})
}

// Model returns the body of a head, or nil if the collection lacks it.
func (c *Collection) Model(model wire.Hash) (body []byte, err error) {
	err = c.view(func(tx *bolt.Tx) (err error) {
		body, err = boltfile.Get[[]byte](tx.Bucket(modelsBucket), model[:])
		return err
	})
	return body, err
}

// SetHead makes a head the one to carry to other islands, if it has been added and is
// the best so far. The entry may be nil.
func (c *Collection) SetHead(entry *wire.Entry) error {
	better := false
	compare := func(tx *bolt.Tx) error {
		held, err := boltfile.Get[*wire.Entry](tx.Bucket(metaBucket), headKey)
		better = err == nil && entry != nil && hasModel(tx, entry.Body) && entry.Beats(held, c.manifest.Members())
		return err
	}
	// Most calls change nothing, and looking first spares them a write to the disk.
	if err := c.view(compare); !better {
		return err
	}
	return c.update(func(tx *bolt.Tx) error {
		if err := compare(tx); !better {
			return err
		}
		return tx.Bucket(metaBucket).Put(headKey, boltfile.Seal(entry))
	})
}

// Head returns the entry of the best head that the sink has met, or nil.
func (c *Collection) Head() (entry *wire.Entry, err error) {
	err = c.view(func(tx *bolt.Tx) (err error) {
		entry, err = boltfile.Get[*wire.Entry](tx.Bucket(metaBucket), headKey)
		return err
	})
	return entry, err
}

// Heads returns all the heads that can run on latents. The caller may only read their headers.
func (c *Collection) Heads() (models []*relay.Model, err error) {
	err = c.view(func(tx *bolt.Tx) (err error) {
		models, err = c.heads(tx)
		return err
	})
	return models, err
}

// head returns a head that can run on latents, or nil if the collection lacks it.
func (c *Collection) head(tx *bolt.Tx, model wire.Hash) (*relay.Model, error) {
	if c.models[model] != nil || !c.runsHeads() {
		return c.models[model], nil
	}
	body, err := boltfile.Get[[]byte](tx.Bucket(modelsBucket), model[:])
	if body == nil {
		return nil, err
	}
	c.models[model], err = relay.DecodeModel(body)
	return c.models[model], err
}

// heads returns all the heads that can run on latents, in the order of preference. The
// mesh's best comes first, and the others follow from the latest run back.
func (c *Collection) heads(tx *bolt.Tx) ([]*relay.Model, error) {
	best, err := boltfile.Get[*wire.Entry](tx.Bucket(metaBucket), headKey)
	if err != nil || !c.runsHeads() {
		return nil, err
	}
	var models []*relay.Model
	err = tx.Bucket(modelsBucket).ForEach(func(key, _ []byte) error {
		model, err := c.head(tx, wire.Hash(key))
		models = append(models, model)
		return err
	})
	if err != nil {
		return nil, err
	}
	rank := func(m *relay.Model) uint64 {
		if best != nil && m.Hash == best.Body {
			return math.MaxUint64
		}
		return m.Run
	}
	slices.SortStableFunc(models, func(a, b *relay.Model) int {
		return cmp.Or(
			cmp.Compare(rank(b), rank(a)),
			cmp.Compare(b.Covers().Len(), a.Covers().Len()),
			cmp.Compare(a.Loss, b.Loss),
		)
	})
	return models, nil
}
