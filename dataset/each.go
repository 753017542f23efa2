package dataset

import (
	"runtime"
	"sync"
)

// each calls job for 0..n-1 on all cores. It returns the error of the lowest
// index that failed, so that the same files always give the same message.
func each(n int, job func(i int) error) error {
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
		next    int
		failed  = n
		failure error
	)
	// Indices are taken in order, so when one fails all lower ones are under way.
	take := func(done int, err error) (i int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && done < failed {
			failed, failure = done, err
		}
		next++
		return next - 1, next <= failed
	}
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i, ok := take(0, nil); ok; {
				i, ok = take(i, job(i))
			}
		})
	}
	workers.Wait()
	return failure
}
