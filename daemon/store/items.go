package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/internal/disk/boltfile"
)

// maxQueuedItems caps the bytes of the items that wait for a card which has stalled. The cap is four times the size of
// the incoming item if that is more.
const maxQueuedItems = 32 << 20

// A store keeps the heads of the last keptRuns runs, if they are no larger than maxKeptHeadBytes. Higher values let the
// operator go further back, and take more of the card.
const keptRuns, maxKeptHeadBytes = 8, 2 << 20

// items keeps the catalogue's items. Keep only queues an item, and a goroutine writes it. Until then it is read from
// memory, so neither a stalled card nor a full one stops a node from obeying and passing on a manifest.
type items struct {
	dir    string
	losses *atomic.Int64
	// needed reports whether a record names a head.
	needed func(wire.Hash) bool
	// flushing admits one FlushItems. It is held over the disk's work, and mu never is.
	flushing sync.Mutex

	mu    sync.Mutex
	files []itemFile
	// queue has the items that are not on the disk yet, oldest first.
	queue []*queuedItem
	// failure is why the last flush left some items in the queue, or nil.
	failure error
}

type queuedItem struct {
	entry *wire.Entry
	body  []byte
}

func openItems(dir string, losses *atomic.Int64) (*items, error) {
	names, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &items{dir: dir, losses: losses}
	for _, name := range names {
		path := filepath.Join(dir, name.Name())
		file, err := openItemFile(path)
		if errors.Is(err, boltfile.ErrDamaged) {
			err = os.Remove(path)
		} else if err == nil {
			s.files = append(s.files, file)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Entries implements [gossip.Store].
func (s *items) Entries() []*wire.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]*wire.Entry, 0, len(s.files)+len(s.queue))
	for _, file := range s.files {
		entries = append(entries, file.entry)
	}
	for _, queued := range s.queue {
		entries = append(entries, queued.entry)
	}
	return entries
}

// Keep implements [gossip.Store]. While the disk is failing or far behind, it takes only manifests.
func (s *items) Keep(entry *wire.Entry, body []byte) error {
	if len(body) != entry.Size || wire.HashOf(body) != entry.Body {
		return gossip.ErrDamaged
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	queued := 0
	for _, item := range s.queue {
		queued += len(item.body)
	}
	switch {
	case entry.Kind == wire.KindManifest:
		s.queue = slices.DeleteFunc(s.queue, func(q *queuedItem) bool { return q.entry.Kind == wire.KindManifest })
	case s.failure != nil:
		return s.failure
	case queued > maxQueuedItems && queued > 4*len(body):
		return errors.New("the card does not keep up with what must be written: replace it if this lasts")
	}
	s.queue = append(s.queue, &queuedItem{entry: entry, body: body})
	go func() { _ = s.FlushItems() }() // A failure shows in Trouble, and the next flush tries again.
	return nil
}

// FlushItems makes every item so far durable.
func (s *items) FlushItems() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	queue := slices.Clone(s.queue)
	s.mu.Unlock()
	var failure error
	for _, item := range queue {
		file, err := writeItemFile(s.dir, item.entry, item.body)
		if err != nil {
			failure = fmt.Errorf("%w: free some space or mend the card, and the node catches up by itself", err)
			break
		}
		// The new file is written before those that it supersedes are removed, so a power cut leaves at least one.
		for _, path := range s.list(item, file) {
			_ = os.Remove(path) // One that stays is superseded again at the next start.
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = failure
	return failure
}

// list moves an item from the queue to the files, and returns the paths of the files that are no longer needed.
func (s *items) list(item *queuedItem, file itemFile) (superseded []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The head that has just been superseded may be answering a span at this moment.
	spareNext := item.entry.Kind == wire.KindHead
	recent := s.recentHeads(item.entry)
	for i, old := range slices.Backward(s.files) {
		if old.entry.Key() != item.entry.Key() {
			continue
		}
		if old.path != file.path {
			spare := spareNext || slices.Contains(recent, old.entry) || s.needed(old.entry.Body)
			spareNext = false
			if spare {
				continue
			}
			superseded = append(superseded, old.path)
		}
		s.files = slices.Delete(s.files, i, i+1)
	}
	s.files = append(s.files, file)
	s.queue = slices.DeleteFunc(s.queue, func(queued *queuedItem) bool { return queued == item })
	return superseded
}

// recentHeads returns the best head of each of the last runs, counting an entry that is being added. The operator may
// want to go back to one of them.
func (s *items) recentHeads(added *wire.Entry) []*wire.Entry {
	if added.Kind != wire.KindHead {
		return nil
	}
	heads := []*wire.Entry{added}
	for _, file := range s.files {
		if file.entry.Kind == wire.KindHead && file.entry.Size <= maxKeptHeadBytes {
			heads = append(heads, file.entry)
		}
	}
	slices.SortStableFunc(heads, func(a, b *wire.Entry) int {
		return cmp.Or(cmp.Compare(b.Version, a.Version), cmp.Compare(b.Covers.Len(), a.Covers.Len()),
			cmp.Compare(a.Loss, b.Loss))
	})
	heads = slices.CompactFunc(heads, func(a, b *wire.Entry) bool { return a.Version == b.Version })
	return heads[:min(len(heads), keptRuns)]
}

// Read implements [gossip.Store]. It gives up an item that has rotted or vanished.
func (s *items) Read(body wire.Hash, offset, size int) ([]byte, error) {
	file, inMemory := s.find(body)
	if file.entry == nil || offset < 0 || size < 0 || offset > file.entry.Size {
		return nil, fmt.Errorf("the store has no item %s with a byte %d", body, offset)
	}
	end := offset + min(size, file.entry.Size-offset)
	if inMemory != nil {
		return inMemory[offset:end], nil
	}
	data, err := file.read(offset, end)
	if (errors.Is(err, boltfile.ErrDamaged) || errors.Is(err, os.ErrNotExist)) && s.unlist(file) {
		_ = os.Remove(file.path) // If it stays, the next start finds it damaged too.
		s.losses.Add(1)
	}
	return data, err
}

// find returns an item's file. If the item is still queued, the file has only an entry, and the body comes with it.
func (s *items) find(hash wire.Hash) (file itemFile, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, queued := range s.queue {
		if queued.entry.Body == hash {
			return itemFile{entry: queued.entry}, queued.body
		}
	}
	for _, file := range s.files {
		if file.entry.Body == hash {
			return file, nil
		}
	}
	return itemFile{}, nil
}

// unlist forgets a file. It reports false if the file had been superseded already, and so is no loss.
func (s *items) unlist(file itemFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := len(s.files)
	s.files = slices.DeleteFunc(s.files, func(other itemFile) bool { return other.entry == file.entry })
	return len(s.files) < listed
}

// Refusal implements [gossip.Store].
func (s *items) Refusal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *items) size() (size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		size += file.start + int64(file.entry.Size)
	}
	return size
}
