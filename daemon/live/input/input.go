// Package input brings a node's readings in from stdin, a command, MQTT and HTTP,
// and takes its answers out to MQTT. Whatever a sensor sends, it goes on.
//
// It parses and delivers. Which window a reading belongs to, and whether its time
// is believable, is for the daemon to say.
package input

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"patchwork/dataset"
	"patchwork/learner"
	"patchwork/manifest"
)

// Caps on what a sensor may send.
const (
	MaxLine  = 64 << 10
	MaxFrame = 16 << 20
)

// A source that fails is tried again after a wait that doubles between these.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// Reading is one thing that a sensor sent.
type Reading struct {
	// Values has one row, in which columns may be missing.
	Values learner.Readings
	// Arrived is when it came, and Time the time that it bears, or zero.
	Arrived, Time time.Time
	// Err says why it could not be read.
	Err error
}

// Config describes one node's input.
type Config struct {
	manifest.Input
	Scene dataset.Scene
	View  dataset.View
	// Name tells this node from a broker's other clients.
	Name string
	// Dir is where the command runs, and Window how often at most.
	Dir    string
	Window time.Duration
	// Console is what Stdin reads.
	Console io.Reader
	// Deliver is called from several goroutines, with bad readings too. It returns
	// why it refused one.
	Deliver func(context.Context, Reading) error
	Log     *slog.Logger
}

// Inputs are a node's sources at work.
type Inputs struct {
	Config
	// stopConsole is apart from stop, because the reader of stdin can be handed on.
	stop, stopConsole context.CancelFunc
	running           sync.WaitGroup
	answers           chan []byte

	mu       sync.Mutex
	troubles map[string]error
	header   headerLine
}

// Start opens every source. One that fails shows in Trouble, and is tried again.
func Start(config Config) *Inputs {
	in := startWithoutConsole(config)
	ctx, stop := context.WithCancel(context.Background())
	if in.stopConsole = stop; in.Stdin {
		go in.readConsole(ctx) // nothing can interrupt its read, so Close does not wait for it
	}
	return in
}

// Change closes the sources and starts others. If stdin is among both, its reader
// goes on, since a new one could begin in the middle of a line.
func (in *Inputs) Change(config Config) *Inputs {
	if !in.Stdin || !config.Stdin || in.camera() { // frames are found wherever a reader begins
		in.Close()
		return Start(config)
	}
	in.stop()
	in.running.Wait()
	next := startWithoutConsole(config)
	next.stopConsole = in.stopConsole
	return next
}

func startWithoutConsole(config Config) *Inputs {
	ctx, stop := context.WithCancel(context.Background())
	in := &Inputs{Config: config, stop: stop, troubles: map[string]error{}}
	if len(in.Command) > 0 {
		in.keep(ctx, "command", in.runCommand)
	}
	if in.HTTP != "" {
		in.keep(ctx, "http", in.serveHTTP)
	}
	if in.MQTT != "" {
		in.keep(ctx, "mqtt", in.subscribe)
	}
	if in.Publish != "" {
		in.answers = make(chan []byte, maxUnpublished)
		in.keep(ctx, "publish", in.publish)
	}
	return in
}

// Close stops the sources, and ends the command.
func (in *Inputs) Close() {
	in.stopConsole()
	in.stop()
	in.running.Wait()
}

// keep runs a source again and again. The source calls working once it knows that
// it does. One that ends without an error runs once a window.
func (in *Inputs) keep(ctx context.Context, name string, run func(ctx context.Context, working func()) error) {
	in.running.Go(func() {
		for retry := firstRetry; ; {
			began := time.Now()
			err := run(ctx, func() { in.report(name, nil) })
			if ctx.Err() != nil {
				return
			}
			in.report(name, err)
			if err == nil || time.Since(began) > lastRetry {
				retry = firstRetry
			}
			wait := in.Window - time.Since(began)
			if err != nil {
				wait, retry = retry, min(2*retry, lastRetry)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
	})
}

func (in *Inputs) report(source string, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch was := in.troubles[source]; {
	case err != nil && was == nil:
		in.Log.Warn("an input failed", "input", source, "cause", err)
	case err == nil && was != nil:
		in.Log.Info("an input works again", "input", source)
	}
	in.troubles[source] = err
}

// Trouble says which sources are failing, or is nil.
func (in *Inputs) Trouble() (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, source := range slices.Sorted(maps.Keys(in.troubles)) {
		err = errors.Join(err, in.troubles[source])
	}
	return err
}

func (in *Inputs) camera() bool { return in.View.Patch != nil }
