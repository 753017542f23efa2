// Package input brings a node's readings in from stdin, commands, MQTT and HTTP, and
// takes its answers out to MQTT. Whatever a sensor sends, it goes on, within a fixed
// amount of memory.
//
// Each source hands what it receives to the intake (intake.go), which turns messages
// into readings and delivers them. The package does not decide which window a reading
// belongs to, nor whether its time is believable, and it knows nothing of the mesh.
package input

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"patchwork/dataset"
	"patchwork/dataset/summary"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/manifest"
	"patchwork/manifest/kit"
)

// A source that fails is tried again after a wait that doubles between these. Shorter
// waits would lose less after an outage, and wake an idle device more often.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// A source that goes on running counts as settled this long after it first works: a
// command after a window within these limits, and a broker after the shortest. Longer
// would catch more of a slow start, and keep a device that sleeps awake for longer.
const (
	shortestSettle = 500 * time.Millisecond
	longestSettle  = 5 * time.Second
)

// Reading is what a sensor sent for one moment.
type Reading struct {
	// Values has one row, in which columns may be missing.
	Values readings.Readings
	// Arrived is when it came, which may be before this process started. Time is the
	// time that it bears, or zero.
	Arrived, Time time.Time
	// Err says why it could not be read.
	Err error

	// The rest is for a rehearsal to show. gaps says, by column, why a value was not used.
	topic, frameSize string
	gaps             map[string]string
}

// Config describes one node's input.
type Config struct {
	manifest.Input
	Scene dataset.Scene
	View  dataset.View
	// Node is the node's name, and Name tells it from a broker's other clients.
	Node, Name string
	// Mesh is the start of the mesh's id, and Slot the node's place in it.
	Mesh string
	Slot int
	// Outlet is that of Publish, and Standbys are those to which the node publishes while their owners are away.
	Outlet   Outlet
	Standbys []Outlet
	// Window, Hold and Late are the mesh's settings of those names.
	Window, Hold, Late time.Duration
	// Dir is where commands run.
	Dir string
	// StateDir is where the inputs keep what must outlast a restart. It may be empty.
	StateDir string
	// Token is what a POST must carry if HTTP is open beyond loopback.
	Token string
	// Training, if set, reads the rows that the kit came with. Recorded reads the
	// labelled readings that the node has recorded, and any goroutine may call it.
	Training, Recorded func() (readings.Readings, error)
	// Once keeps a command that ends cleanly from being run again.
	Once bool
	// Console is what Stdin reads.
	Console io.Reader
	// Deliver is called from several goroutines, with bad readings too. It returns why
	// it refused one, and the context's error only if it did not take it.
	Deliver func(context.Context, Reading) error
	Log     *slog.Logger

	// rehearsal makes the inputs leave no trace on the disk or the broker, and deliver
	// the messages that they pass over too.
	rehearsal bool
}

// ConfigOf returns the configuration of a kit's node under a live manifest. The
// caller adds StateDir, Recorded, Deliver and Log.
func ConfigOf(k *kit.Kit, m *manifest.Manifest) Config {
	node := m.Nodes[k.Slot]
	outlet, standbys := outletsOf(m, k.Slot)
	return Config{
		Mesh:     fmt.Sprintf("%.8s", m.Mesh),
		Slot:     k.Slot,
		Outlet:   outlet,
		Standbys: standbys,
		Input:    node.Input,
		Scene:    m.Scene,
		View:     node.View,
		Node:     node.Name,
		Name:     fmt.Sprintf("pw-%.8s-%d", m.Mesh, k.Slot),
		Window:   time.Duration(m.Live.WindowMS) * time.Millisecond,
		Hold:     time.Duration(m.Live.HoldMS) * time.Millisecond,
		Late:     time.Duration(m.Live.LateMS) * time.Millisecond,
		Dir:      k.Dir,
		Token:    Token(k.Key),
		Console:  os.Stdin,
		Training: func() (readings.Readings, error) {
			_, rows, _, err := k.Training()
			return summary.Extremes(rows), err
		},
	}
}

func (c Config) camera() bool { return c.View.Patch != nil }

// Inputs are a node's sources at work. Its methods belong to one goroutine.
type Inputs struct {
	Config

	// These last from Start to Close, which ends open.
	open   context.Context
	close  context.CancelFunc
	faults *faults
	memory *memory
	intake *intake
	inbox  *inbox
	outbox *outbox
	// standbys go with the configuration's Standbys.
	standbys []*standby
	// stopConsole is set while stdin is read. That goes on across a Change, since a new
	// reader could begin in the middle of a line.
	stopConsole context.CancelFunc
	// starting has a channel for each source, which is closed once that has settled.
	starting []<-chan struct{}
	// model is the last that Trained was told of, and learning the work that it started.
	model    wire.Hash
	learning sync.WaitGroup

	// These are for the other sources, which a Change replaces.
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start opens every source. One that fails shows in Describe, and is tried again.
func Start(config Config) *Inputs {
	in := &Inputs{Config: config, faults: newFaults(config.Log), inbox: newInbox(), outbox: newOutbox()}
	in.memory = openMemory(config, in.faults)
	in.intake = newIntake(config, in.memory, in.faults)
	in.model = in.memory.read().Model
	in.open, in.close = context.WithCancel(context.Background())
	in.restoreQueues()
	in.startSources()
	return in
}

// Change goes over to another configuration of the same node. It starts the sources
// again only if they differ.
func (in *Inputs) Change(config Config) {
	same := in.Equal(config.Input) && in.Outlet.equal(config.Outlet) &&
		slices.EqualFunc(in.Standbys, config.Standbys, Outlet.equal)
	if !same {
		in.stopSources()
	}
	in.Config = config
	in.intake.configure(config)
	if !same {
		in.faults.clearLasting()
		in.startSources()
	}
}

// Close stops the sources and ends the commands. It gives the broker a moment to take
// the last answers, and saves the messages and answers that are still queued.
func (in *Inputs) Close() {
	in.outbox.flush()
	in.close()
	in.stopSources()
	in.learning.Wait()
	in.saveQueues()
}

func (in *Inputs) startSources() {
	ctx, stop := context.WithCancel(in.open)
	in.stop = stop
	in.setConsole(in.Stdin)
	for i, words := range in.Commands() {
		c := newCommand(in.Config, words, in.intake, in.faults)
		in.keep(ctx, fmt.Sprint("command ", i+1), in.settling(c.run, min(in.Window, longestSettle)))
	}
	if in.HTTP != "" {
		in.keep(ctx, "http", newServer(in.Config, in.intake, in.faults).run)
	}
	in.startMQTT(ctx)
}

func (in *Inputs) stopSources() {
	in.stop()
	in.running.Wait()
}

// A source runs until it fails or ctx ends. It calls working once it knows that it does.
type source func(ctx context.Context, working func()) error

// settling makes a source count for Settled: when it first ends, or a while after it
// first works.
func (in *Inputs) settling(run source, wait time.Duration) source {
	settle := in.expect()
	settleSoon := sync.OnceFunc(func() { time.AfterFunc(max(wait, shortestSettle), settle) })
	return func(ctx context.Context, working func()) error {
		defer settle()
		return run(ctx, func() {
			working()
			settleSoon()
		})
	}
}

// keep runs a source again and again. One that ends without an error runs once a window.
func (in *Inputs) keep(ctx context.Context, name string, run source) {
	window, once := in.Window, in.Once
	in.running.Go(func() {
		retry := firstRetry
		for {
			began := time.Now()
			err := run(ctx, func() { in.faults.set(name, nil) })
			if ctx.Err() != nil {
				return
			}
			in.faults.set(name, err)
			if err == nil && once {
				return
			}
			if err == nil || time.Since(began) > lastRetry {
				retry = firstRetry
			}
			wait := window - time.Since(began)
			if err != nil {
				wait = retry
				retry = min(2*retry, lastRetry)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
	})
}

// Trained tells the inputs which model the node has. If that is news, they find out in
// the background how far the values range that it was trained on.
func (in *Inputs) Trained(model wire.Hash) {
	if model != in.model && !in.camera() {
		in.model = model
		in.learning.Go(func() { in.intake.learn(model) })
	}
}

// Settled returns a channel that is closed once each source has delivered what it had
// at the start: stdin has ended, each command has exited or has printed for a while,
// and what the brokers kept has been taken. A source that fails counts as settled, and
// HTTP does not count.
func (in *Inputs) Settled() <-chan struct{} {
	settled := make(chan struct{})
	starting := slices.Clone(in.starting)
	go func() {
		defer close(settled)
		for _, done := range starting {
			<-done
		}
		in.inbox.awaitEmpty(in.open)
	}()
	return settled
}

// expect returns a function that a source calls, once or more, to say that it has settled.
func (in *Inputs) expect() func() {
	starting, settle := context.WithCancel(in.open)
	in.starting = append(in.starting, starting.Done())
	return settle
}

// Describe adds the inputs' counts and warnings to a node's health.
func (in *Inputs) Describe(health *wire.Health) {
	in.intake.describe(health)
	health.Warnings = append(health.Warnings, in.faults.warnings()...)
}
