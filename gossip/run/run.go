// Package run is the life of one training run on one node: waiting until the run is due, preparing it, training,
// publishing the result, retrying after a failure, and reporting on all of these. It also has the [Barrier] at which
// a node waits for its neighbours between two steps.
//
// It knows no model and no method. It opens no socket or file, reads no clock and uses no randomness.
package run

import (
	"patchwork/gossip"
	"patchwork/gossip/wire"
)

// Method tells a [Runner] which run to start, and when.
type Method[R Run] interface {
	// Due returns the number of the run that the mesh needs next, or zero if it needs none.
	Due() uint64
	// Begin returns this node's part in a run that is due. It returns false if the node should not start now.
	Begin(number uint64) (R, bool)
}

// Run is one node's part in one training run. Prepare is called once, in a long job. The other methods are called on
// the node's goroutine, and only after Prepare has succeeded.
type Run interface {
	// Prepare reads the training data and builds the model.
	Prepare() error
	// Train starts whatever the events since its last call have made possible, and queues its own jobs. When it
	// reports done, result is the item to publish, or nil if there is none.
	Train() (result *Result, done bool, err error)
	// Needed reports whether the run is still worth finishing, given the run that is due now.
	Needed(due uint64) bool
	// Progress returns the run's phase, and the share of that phase which is over.
	Progress() (phase wire.Phase, done float64)
}

// Result is the item that a finished run adds to the catalogue.
type Result struct {
	Entry wire.Entry
	Body  []byte
}

// state is where a [Runner] stands. Its transitions are:
//
//	waiting    -> preparing   a run is due, the node has its neighbours' items, and the method agrees to begin
//	preparing  -> training    Prepare succeeded
//	training   -> publishing  Train is done
//	publishing -> waiting     the result is in the catalogue
//
// A run that fails, or is no longer needed, goes back to waiting. The one exception is a result that the store could
// not take. It stays in publishing, so that a full disk does not cost the training.
type state uint8

const (
	waiting state = iota
	preparing
	training
	publishing
)

// Runner takes a node through the runs of one method, one at a time.
type Runner[R Run] struct {
	mesh   *gossip.Mesh
	method Method[R]

	state state
	// number is that of the current run, or of the last one while the runner waits.
	number  uint64
	current R
	result  *Result

	// fault is why run number failed here, or nil. That run is not tried again before retryAt.
	fault   error
	retryAt gossip.Ticks
}

// New returns a runner that is waiting.
func New[R Run](mesh *gossip.Mesh, method Method[R]) *Runner[R] {
	return &Runner[R]{mesh: mesh, method: method}
}

// Current returns the run in progress. It returns false if there is none, or if a job is still preparing it.
func (r *Runner[R]) Current() (R, bool) {
	return r.current, r.state == training || r.state == publishing
}

// Fault returns why the last run failed here, or nil if it did not.
func (r *Runner[R]) Fault() error { return r.fault }

// Resting reports whether no run is in progress or due, so that the runner needs no ticks.
func (r *Runner[R]) Resting() bool { return r.state == waiting && !r.paused() && r.method.Due() == 0 }

// Advance makes every transition that the events since its last call allow.
func (r *Runner[R]) Advance() {
	due := r.method.Due()
	if current, ok := r.Current(); ok && !current.Needed(due) {
		r.mesh.Log().Info("the run is no longer needed", "run", r.number)
		r.end(nil)
	}
	switch r.state {
	case waiting:
		r.begin(due)
	case preparing:
	case training:
		r.train()
	case publishing:
		r.publish()
	}
}

func (r *Runner[R]) begin(due uint64) {
	if due != 0 && due != r.number {
		// The fault may have come from the last order's settings, so a new run does not wait for the retry.
		r.fault, r.retryAt = nil, 0
	}
	if due == 0 || r.paused() || !r.mesh.CaughtUp() {
		return
	}
	current, ok := r.method.Begin(due)
	if !ok {
		return
	}
	r.state, r.number, r.current = preparing, due, current
	var err error
	r.mesh.WorkLong(func() { err = current.Prepare() }, func() {
		if err != nil {
			r.end(err)
			return
		}
		r.state, r.fault = training, nil
	})
}

func (r *Runner[R]) train() {
	result, done, err := r.current.Train()
	switch {
	case err != nil, done && result == nil:
		r.end(err)
	case done:
		r.state, r.result = publishing, result
		r.publish()
	}
}

func (r *Runner[R]) publish() {
	if r.paused() {
		return
	}
	err := r.mesh.Publish(r.result.Entry, r.result.Body)
	if err != nil && !r.mesh.StoreWorks() {
		r.fail(err)
		return
	}
	r.end(err)
}

// end drops the current run, which failed if err is not nil.
func (r *Runner[R]) end(err error) {
	var none R
	r.state, r.current, r.result = waiting, none, nil
	r.fault, r.retryAt = nil, 0
	if err != nil {
		r.fail(err)
	}
}

func (r *Runner[R]) fail(err error) {
	r.mesh.Log().Error("the run failed here", "run", r.number, "cause", err)
	r.fault, r.retryAt = err, r.mesh.Now()+gossip.RetryAfter
}

func (r *Runner[R]) paused() bool { return r.mesh.Now() < r.retryAt }

// Report adds the runner's state to a progress that already describes the installed model. A phase that the method
// has set stays, unless a run is in progress here.
func (r *Runner[R]) Report(progress *wire.Progress) {
	switch {
	case r.state == preparing:
		progress.Phase, progress.Done, progress.Training = wire.Training, 0, r.number
	case r.state == training:
		progress.Phase, progress.Done = r.current.Progress()
		progress.Training = r.number
	case progress.Phase == wire.Idle && r.method.Due() != 0:
		progress.Phase = wire.Waiting
	}
	progress.Failed = r.paused()

	// A fault is forgotten once others have finished the run with this node's data. The store reports its own faults.
	mended := progress.Run >= r.number && progress.Covers.Has(r.mesh.Self())
	if r.fault != nil && !mended && r.mesh.StoreWorks() {
		progress.Warnings = append(progress.Warnings, wire.Warn(wire.WarnData, r.fault))
	}
}
