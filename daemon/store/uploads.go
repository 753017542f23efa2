package store

import (
	"fmt"
	"path/filepath"

	"patchwork/gossip/wire"
	"patchwork/internal/disk"
)

const uploadsDir = "uploads"

// uploads are the bodies that sinks are handing over in chunks. They are on the disk, so
// that a node which is seldom awake, or seldom visited, still gets the whole in the end.
type uploads struct{ partials disk.Partials }

func newUploads(dir string) uploads {
	return uploads{disk.Partials{Dir: filepath.Join(dir, uploadsDir)}}
}

// Upload keeps a chunk, and returns how many bytes of its body have come.
func (u uploads) Upload(chunk wire.Upload) (int, error) {
	if chunk.Offset > wire.MaxOffer-len(chunk.Data) {
		return 0, fmt.Errorf("a sink may hand over at most %d bytes", wire.MaxOffer)
	}
	return u.partials.Add(chunk.Body, chunk.Offset, chunk.Data)
}

// Deliver passes an offered item to take, with its uploaded body if it brings none. A body
// that take refuses stays, so that offering it again costs the link nothing.
func (u uploads) Deliver(item wire.Item, take func(wire.Item) error) (err error) {
	if len(item.Body) == 0 {
		item.Body, err = u.partials.Read(item.Entry.Body)
	}
	if err == nil {
		err = take(item)
	}
	if err == nil {
		u.partials.Remove(item.Entry.Body)
	}
	return err
}
