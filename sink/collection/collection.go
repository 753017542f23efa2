// Package collection is what a sink has gathered, and the answers that follow
// from it. It dials nothing and prints nothing.
//
// The file is open only for the length of one transaction, so several commands
// can work on one folder at once. A page of a transfer and the cursor after it
// are one transaction, so a sink that is killed loses nothing and repeats nothing.
package collection

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

const (
	// File is the collection's name in a sink's folder.
	File = "collected.db"
	// format is the version of everything in the file. Format 1 lacks the buckets for
	// resuming and for wanted heads, and has changes in another form. The first write
	// to such a file upgrades it.
	format = 2
)

var (
	metaBucket    = []byte("meta")
	latentsBucket = []byte("latents") // span -> wire.Parcels, or packedRow
	answersBucket = []byte("answers") // span -> []opinion
	cursorsBucket = []byte("cursors") // slot -> wire.Cursor
	modelsBucket  = []byte("models")  // hash -> the body of a head
	changesBucket = []byte("changes") // revision -> change
	resumeBucket  = []byte("resume")  // resumeKey -> how many rows of a record have not arrived
	wantsBucket   = []byte("wants")   // hash -> want
	// In the meta bucket:
	formatKey = []byte("format")
	headKey   = []byte("head") // the entry of the best head, as its author signed it
)

// Collection is safe for concurrent use.
type Collection struct {
	path     string
	manifest *manifest.Manifest

	// mu spares the goroutines of one process from polling for the file's lock. It
	// also guards models, whose heads have scratch space.
	mu     sync.Mutex
	models map[wire.Hash]*relay.Model
	// checked is whether the sizes in the file's pages have been found sound.
	checked bool
}

// Open returns the collection in a sink's folder. It touches no file yet.
func Open(folder *kit.Folder) *Collection {
	return &Collection{
		path: filepath.Join(folder.Dir, File), manifest: folder.Manifest, models: map[wire.Hash]*relay.Model{},
	}
}

// view does not call read if nothing has been collected yet.
func (c *Collection) view(read func(*bolt.Tx) error) error {
	info, err := os.Stat(c.path)
	if errors.Is(err, os.ErrNotExist) || (err == nil && info.Size() == 0) {
		return nil
	}
	return c.with(true, func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error {
			if tx.Bucket(metaBucket) == nil {
				return nil
			}
			if _, err := readFormat(tx); err != nil {
				return err
			}
			return read(tx)
		})
	})
}

func (c *Collection) update(write func(*bolt.Tx) error) error {
	return c.with(false, func(db *bolt.DB) error {
		if !c.checked {
			if err := db.View(boltfile.Check); err != nil {
				return err
			}
			c.checked = true
		}
		return db.Update(func(tx *bolt.Tx) error {
			if err := upgrade(tx); err != nil {
				return err
			}
			return write(tx)
		})
	})
}

func (c *Collection) with(readOnly bool, use func(*bolt.DB) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	db, err := boltfile.Open(c.path, readOnly)
	if err == nil {
		err = errors.Join(boltfile.Guard(func() error { return use(db) }), db.Close())
	}
	switch {
	case errors.Is(err, boltfile.ErrDamaged):
		return Error{fmt.Errorf("%s is %w: move it away and collect again, "+
			"which brings back all that the nodes still hold", c.path, err)}
	case err != nil:
		return Error{fmt.Errorf("%s: %w", c.path, err)}
	}
	return nil
}

// Error is a failure of the collection itself, so trying another node will not help.
type Error struct{ error }

// Unwrap returns the cause.
func (e Error) Unwrap() error { return e.error }

// upgrade brings an empty file, or one of an earlier format, to the present format.
func upgrade(tx *bolt.Tx) error {
	var revision uint64
	if tx.Bucket(metaBucket) != nil {
		found, err := readFormat(tx)
		if err != nil || found == format {
			return err
		}
		// Changes matter only to the commands that are running, so the old ones can go.
		revision = tx.Bucket(changesBucket).Sequence()
		if err := tx.DeleteBucket(changesBucket); err != nil {
			return err
		}
	}
	for _, name := range [][]byte{
		metaBucket, latentsBucket, answersBucket, cursorsBucket, modelsBucket, changesBucket, resumeBucket, wantsBucket,
	} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return errors.Join(tx.Bucket(changesBucket).SetSequence(revision),
		tx.Bucket(metaBucket).Put(formatKey, boltfile.Seal(format)))
}

func readFormat(tx *bolt.Tx) (int, error) {
	found, err := boltfile.Get[int](tx.Bucket(metaBucket), formatKey)
	if err == nil && found > format {
		err = fmt.Errorf("it has format %d and this build reads %d: upgrade Patchwork", found, format)
	}
	return found, err
}

// optional reads a value from a bucket that a file of an earlier format lacks.
func optional[T any](tx *bolt.Tx, bucket, key []byte) (value T, err error) {
	if tx.Bucket(bucket) == nil {
		return value, nil
	}
	return boltfile.Get[T](tx.Bucket(bucket), key)
}
