// Package store is what one node keeps on disk: the catalogue's items, a file
// each, and its records, in one database with a cap on its size. It knows
// nothing of the network.
//
// Keep and Put wait for no disk. What they were given is durable when Flush returns. Whatever is found damaged is given
// up, and the node fetches it again from its neighbours.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"patchwork/gossip/wire"

	"github.com/gofrs/flock"
)

// format is the version of everything in the folder.
const format = 1

// Store implements [gossip.Store]. It is safe for concurrent use.
type Store struct {
	*items
	*records
	uploads
	lock   *flock.Flock
	losses atomic.Int64
}

// Open takes the store in dir for this process alone, and makes it if need be.
// The records' file stays within about limit bytes, and takes only records of the
// given shape.
func Open(dir string, limit int64, shape wire.Shape) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(dir, itemsDir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the store: %w: give the daemon a kit that it may write to", err)
	}
	s := &Store{lock: flock.New(filepath.Join(dir, "lock")), uploads: newUploads(dir)}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the store in %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("another daemon is already running on the kit %s: "+
			"stop that one first, or give this one another kit", filepath.Dir(dir))
	}
	s.items, err = openItems(filepath.Join(dir, itemsDir), &s.losses)
	if err == nil {
		s.records, err = openRecords(filepath.Join(dir, recordsFile), limit, shape)
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	s.needed = s.namesModel
	return s, nil
}

// Flush makes everything so far durable. Items go first, since a record names the head that answered it.
func (s *Store) Flush() error { return errors.Join(s.FlushItems(), s.records.Flush()) }

// Trouble returns what an operator should know about the store, or nil.
func (s *Store) Trouble() error { return errors.Join(s.Refusal(), s.records.Trouble()) }

// Lost reports whether the store has given up a damaged item or its records since
// the last call. A node that starts afresh from it gets them back from its neighbours.
func (s *Store) Lost() bool {
	lostRecords := s.db.Lost()
	return s.losses.Swap(0) > 0 || lostRecords
}

// Size returns the bytes that the store takes on disk.
func (s *Store) Size() int64 { return s.size() + s.db.Size() }

// Close flushes everything and lets the store go.
func (s *Store) Close() error { return errors.Join(s.FlushItems(), s.close(), s.lock.Unlock()) }

func laterFormat(path string, found int) error {
	return fmt.Errorf("%s has format %d and this build reads %d: upgrade Patchwork", path, found, format)
}
