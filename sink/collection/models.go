package collection

import (
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// HasModel reports whether a head is in the collection.
func (c *Collection) HasModel(hash wire.Hash) (has bool, err error) {
	err = c.view(func(tx *bolt.Tx) error {
		has = tx.Bucket(modelsBucket).Get(hash[:]) != nil
		return nil
	})
	return has, err
}

// AddModel keeps a head for good, since old samples may need it.
func (c *Collection) AddModel(body []byte) error {
	hash := wire.HashOf(body)
	return c.update(func(tx *bolt.Tx) error { return tx.Bucket(modelsBucket).Put(hash[:], boltfile.Seal(body)) })
}

// SetHead makes an added head the one to carry to other islands, if it is the best.
func (c *Collection) SetHead(entry *wire.Entry) error {
	return c.update(func(tx *bolt.Tx) error {
		held, err := boltfile.Get[*wire.Entry](tx.Bucket(metaBucket), headKey)
		if err != nil || !entry.Beats(held, c.manifest.Members()) {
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

// Item returns a head as a node would take it.
func (c *Collection) Item(entry *wire.Entry) (*wire.Item, error) {
	item := &wire.Item{Entry: *entry}
	err := c.view(func(tx *bolt.Tx) (err error) {
		item.Body, err = boltfile.Get[[]byte](tx.Bucket(modelsBucket), entry.Body[:])
		return err
	})
	return item, err
}

// relayModels returns the heads that can run on latents, the latest run first.
func (c *Collection) relayModels(tx *bolt.Tx) ([]*relay.Model, error) {
	if !c.manifest.Method.Traits().SharedHead {
		return nil, nil
	}
	var models []*relay.Model
	err := tx.Bucket(modelsBucket).ForEach(func(key, sealed []byte) error {
		hash := wire.Hash(key)
		if c.models[hash] == nil {
			body, err := boltfile.Unseal[[]byte](sealed)
			if err != nil {
				return err
			}
			if c.models[hash], err = relay.DecodeModel(body); err != nil {
				return err
			}
		}
		models = append(models, c.models[hash])
		return nil
	})
	slices.SortStableFunc(models, func(a, b *relay.Model) int {
		return cmp.Or(cmp.Compare(b.Run, a.Run), cmp.Compare(b.Covers().Len(), a.Covers().Len()), cmp.Compare(a.Loss, b.Loss))
	})
	return models, err
}
