package boltfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// DamagedSuffix is added to the name of a file that has been set aside.
const DamagedSuffix = ".damaged"

// Database is a bolt file on a device that nobody attends. When a transaction finds
// the file damaged, the database renames it and starts an empty one.
//
// It is safe for concurrent use. Size, Damage and Lost never wait for the disk.
type Database struct {
	path    string
	prepare func(*bolt.DB) error

	// writing admits one Update, and guards checked.
	writing sync.Mutex
	// checked is the handle whose pages have been found sound.
	checked *bolt.DB

	// opening guards db and broken. It is held while the file is opened or renamed.
	opening sync.Mutex
	db      *bolt.DB
	// broken is damage that has been found in a file that is not yet set aside.
	broken error

	size   atomic.Int64
	damage atomic.Pointer[error]
	lost   atomic.Bool
}

// NewDatabase returns the database at path. The first transaction opens or creates
// the file. If prepare is not nil, it runs each time that a file has been opened.
func NewDatabase(path string, prepare func(*bolt.DB) error) *Database {
	d := &Database{path: path, prepare: prepare}
	d.Refresh()
	return d
}

// View runs a read-only transaction.
func (d *Database) View(body func(*bolt.Tx) error) error {
	return d.use(func(db *bolt.DB) error { return db.View(body) })
}

// Update runs a transaction that writes, and returns once that is durable.
//
// The first one checks the file's pages, since only a write is endangered by a wrong
// size in them. A large file on a slow card therefore delays no start.
func (d *Database) Update(body func(*bolt.Tx) error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	defer d.Refresh()
	err := d.use(func(db *bolt.DB) error {
		if db == d.checked {
			return nil
		}
		err := db.View(Check)
		if err == nil {
			d.checked = db
		}
		return err
	})
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	return d.use(func(db *bolt.DB) error { return db.Update(body) })
}

// use runs a function on the open file, and sets the file aside if that finds damage.
func (d *Database) use(run func(*bolt.DB) error) error {
	db, err := d.handle(nil, nil)
	if err != nil {
		return err
	}
	err = Guard(func() error { return run(db) })
	if errors.Is(err, ErrDamaged) || errors.Is(err, bolterrors.ErrInvalidMapping) {
		_, reopening := d.handle(db, err)
		return errors.Join(err, reopening)
	}
	return err
}

// handle returns the open file. If failed is not nil, it first gives that handle up
// for the given cause, unless another goroutine has done so.
func (d *Database) handle(failed *bolt.DB, cause error) (*bolt.DB, error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	if failed != nil && failed == d.db {
		d.db = nil
		go func() { _ = failed.Close() }() // Close may wait for ever, on a lock that a panic left held.
		if errors.Is(cause, ErrDamaged) {
			d.broken = cause
		}
	}
	if d.db != nil {
		return d.db, nil
	}
	defer d.Refresh()
	if d.broken == nil {
		err := d.open()
		if !errors.Is(err, ErrDamaged) {
			return d.db, err
		}
		d.broken = err
	}
	if err := d.setAside(); err != nil {
		return nil, err
	}
	err := d.open()
	return d.db, err
}

func (d *Database) open() error {
	db, err := Open(d.path, false)
	if err != nil {
		return err
	}
	if d.prepare != nil {
		if err := Guard(func() error { return d.prepare(db) }); err != nil {
			return errors.Join(err, db.Close())
		}
	}
	d.db = db
	return nil
}

func (d *Database) setAside() error {
	err := os.Rename(d.path, d.path+DamagedSuffix)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return errors.Join(d.broken, err)
	}
	name := filepath.Base(d.path)
	d.damage.Store(new(fmt.Errorf("%s was started afresh, and removing %s ends this warning: it was %w",
		name, name+DamagedSuffix, d.broken)))
	d.lost.Store(true)
	d.broken = nil
	return nil
}

// Refresh brings Size and Damage up to date with the disk. Update does so too.
func (d *Database) Refresh() {
	if info, err := os.Stat(d.path); err == nil {
		d.size.Store(info.Size())
	}
	if damage := d.damage.Load(); damage != nil {
		if _, err := os.Stat(d.path + DamagedSuffix); errors.Is(err, os.ErrNotExist) {
			d.damage.CompareAndSwap(damage, nil)
		}
	}
}

// Size returns the bytes that the file takes. It is zero until the file exists.
func (d *Database) Size() int64 { return d.size.Load() }

// Damage says why a file was set aside, until somebody removes that file.
func (d *Database) Damage() error {
	if damage := d.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// Lost reports whether a file has been set aside since the last call.
func (d *Database) Lost() bool { return d.lost.Swap(false) }

// Close lets the file go. A later transaction opens it again.
func (d *Database) Close() error {
	d.opening.Lock()
	defer d.opening.Unlock()
	db := d.db
	if db == nil {
		return nil
	}
	d.db = nil
	return db.Close()
}
