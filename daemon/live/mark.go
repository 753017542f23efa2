package live

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live/clock"
	"patchwork/internal/disk"
	"patchwork/internal/disk/boltfile"
)

const (
	// markFile has the clock's mark. Its name carries the format's version.
	markFile = "clock-1"
	// markEvery trades wear on an SD card against how old the mark can be after a power cut.
	markEvery = 10 * time.Minute
)

// markKeeper stores the clock's mark. The loop hands it marks, and the flusher writes them.
type markKeeper struct {
	path string
	// last is the mark that was last handed over. It belongs to the loop.
	last    clock.Mark
	unsaved atomic.Pointer[clock.Mark]
	writing sync.Mutex
}

// load reads the mark of the last start. A damaged mark is as good as none.
func (k *markKeeper) load() {
	if sealed, err := os.ReadFile(k.path); err == nil {
		k.last, _ = boltfile.Unseal[clock.Mark](sealed)
	}
}

// due reports whether a mark differs enough from the last to be worth a write.
func (k *markKeeper) due(mark clock.Mark) bool {
	moved := func(a, b int64) bool { return max(a-b, b-a) > markEvery.Milliseconds() }
	last := k.last
	return mark.Boot != last.Boot || mark.Era != last.Era || mark.Doubted != last.Doubted ||
		moved(mark.Dated, last.Dated) || moved(mark.System, last.System)
}

// keep has the next flush store a mark.
func (k *markKeeper) keep(mark clock.Mark) {
	k.last = mark
	k.unsaved.Store(&mark)
}

// flush may be called from any goroutine.
func (k *markKeeper) flush() error {
	k.writing.Lock()
	defer k.writing.Unlock()
	mark := k.unsaved.Load()
	if mark == nil {
		return nil
	}
	if err := disk.Write(k.path, bytes.NewReader(boltfile.Seal(mark))); err != nil {
		return fmt.Errorf("cannot remember the time for the next start: %w", err)
	}
	k.unsaved.CompareAndSwap(mark, nil)
	return nil
}
