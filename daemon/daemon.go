// Package daemon is one node at work. It hosts a [gossip.Node] on libp2p, gives
// it a store, a clock and readings, and answers sinks.
//
// One goroutine owns the node (loop.go). It never computes: jobs run on two
// others, one for training and one for predictions, so heartbeats wait for neither.
// The daemon decides nothing about learning, and reads no kit but its own.
package daemon

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"patchwork/daemon/live"
	"patchwork/daemon/store"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
	"patchwork/topology"
)

// StoreDir is the folder in a kit that the daemon writes.
const StoreDir = "store"

type daemon struct {
	log     *slog.Logger
	kit     *kit.Kit
	store   *store.Store
	host    *p2p.Host
	options Options
	feed    *live.Feed
	// manifest is the one in force. Only the loop changes it.
	manifest atomic.Pointer[manifest.Manifest]
	// saving has the goroutines that are writing it to the kit.
	saving sync.WaitGroup
	// calls carries functions to the loop, and flush wakes the flusher.
	calls chan func()
	flush chan struct{}

	// The rest belongs to the loop.
	node *gossip.Node
	// up has the neighbours with an open link.
	up      topology.Set
	lanes   lanes
	waiters []waiter
	// rebooted is closed when node is replaced, and its jobs are abandoned.
	rebooted chan struct{}
	// replays are the rows that this life of the node was last given.
	replays []wire.Span
	ticks   int
	// revoked counts the ticks since the node learned that it is no member.
	revoked int
	heap    heap
	// packet gathers the messages for one neighbour.
	packet bytes.Buffer
}

// Run runs the node whose kit is in dir, until ctx ends.
func (o Options) Run(ctx context.Context, dir string, log *slog.Logger) (err error) {
	kit, err := kit.Open(dir)
	if err != nil {
		return err
	}
	m := kit.Manifest
	d := &daemon{log: log.With("node", m.Nodes[kit.Slot].Name), kit: kit, calls: make(chan func()), flush: make(chan struct{}, 1)}
	d.manifest.Store(m)
	d.options = o

	if d.store, err = store.Open(filepath.Join(dir, StoreDir), int64(m.StoreMB)<<20, m.Shape()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.store.Close()) }()
	if trouble := d.store.Trouble(); trouble != nil {
		d.log.Error("the store needed mending", "cause", trouble)
	}

	d.feed = live.New(live.Host{
		Slot: kit.Slot, Kit: d.kit, StoreDir: filepath.Join(dir, StoreDir), Log: d.log, SystemTime: o.SystemTime,
		Do: d.do, Queued: func() int { return len(d.lanes.short.queue) }, FlushSoon: d.flushSoon, Labelled: d.labelled,
	}, m)
	defer func() { err = errors.Join(err, d.feed.Close()) }()

	d.host, err = p2p.Listen(p2p.Config{
		Key: kit.Key, Listen: m.Nodes[kit.Slot].ListenAddrs(), Members: members(m, kit.Slot),
		Serve: d.serve, MDNS: !m.Nodes[kit.Slot].Local(), Log: d.log,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.host.Close()) }()
	d.log.Info("listening", "addrs", d.host.Addrs())

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { d.keepFlushing(ctx) })
	d.lanes.start(ctx)

	d.saving.Go(func() { _ = d.saveManifest() }) // It sets space aside for later manifests, and logs a failure.
	defer d.saving.Wait()

	defer d.feed.Stop()
	d.boot()
	d.observe()
	return d.loop(ctx)
}
