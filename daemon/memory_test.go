package daemon

import (
	"runtime"
	"testing"
)

func TestTheHeapIsTrimmedAgainOnlyAfterMoreWasAllocated(t *testing.T) {
	var h heap
	for range 2 {
		burst := make([]byte, 2*slackHeap)
		if !h.slack() {
			t.Fatal("a burst went unnoticed")
		}
		h.trim()
		if h.slack() {
			t.Error("a large heap at rest would be collected again and again")
		}
		runtime.KeepAlive(burst)
	}
}
