package p2p

import (
	"log/slog"
	"sync"
	"time"
)

// untilLinked is the lifetime of a trouble that ends when the link comes up.
const untilLinked time.Duration = 0

// trouble is a link's latest fault of a kind that only the operator can mend.
type trouble struct {
	log *slog.Logger

	mu      sync.Mutex
	err     error
	expires time.Time // zero for untilLinked
}

// report records a trouble, and logs it unless it is the present one again.
func (t *trouble) report(err error, lifetime time.Duration) {
	if present := t.current(); present == nil || present.Error() != err.Error() {
		t.log.Warn("trouble on a link", "error", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err, t.expires = err, time.Time{}
	if lifetime != untilLinked {
		t.expires = time.Now().Add(lifetime)
	}
}

// mend ends a trouble whose lifetime is untilLinked.
func (t *trouble) mend() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expires.IsZero() {
		t.err = nil
	}
}

func (t *trouble) current() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.expires.IsZero() && time.Now().After(t.expires) {
		return nil
	}
	return t.err
}
