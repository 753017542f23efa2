// Package daemon is one node at work. It hosts a [gossip.Node] on a network, gives it a store, a clock and readings,
// and answers sinks. It decides nothing about learning, and reads no kit but its own.
//
// One goroutine, the loop, owns the node (loop.go). The loop does no heavy computing and never waits for a write, and
// it gives up a slow read of a record (store/read.go). Jobs run on other goroutines (lanes.go), and so do writes
// (flusher.go) and sinks' requests (serve.go). So a node that is busy, or whose card has stalled, still answers its
// neighbours.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"patchwork/daemon/live"
	"patchwork/daemon/store"
	"patchwork/gossip"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
)

// StoreDir is the folder in a kit that the daemon writes.
const StoreDir = "store"

// daemon ties the parts of a running node together.
type daemon struct {
	log     *slog.Logger
	options Options
	kit     *kit.Kit
	wake    wake
	// manifest is the one in force. Only the loop changes it.
	manifest atomic.Pointer[manifest.Manifest]
	// saving has the goroutines that are writing the manifest to the kit.
	saving sync.WaitGroup

	store   *store.Store
	feed    *live.Feed
	data    *trainingData
	flusher flusher
	// calls carries functions to the loop.
	calls chan func()

	// The rest belongs to the loop.
	node *gossip.Node
	// replaced is closed when node is replaced, and its jobs are abandoned.
	replaced chan struct{}
	links    links
	lanes    lanes
	replays  replays
	heap     heap
	ticks    int
	// revoked is zero while the node is a member. It counts ticks from 1 once the node learns that it is not.
	revoked int
}

// Run runs the node whose kit is in dir, until ctx ends.
func (o Options) Run(ctx context.Context, dir string, log *slog.Logger) (err error) {
	own, err := kit.Open(dir)
	if err != nil {
		return err
	}
	m, storeDir := own.Manifest, filepath.Join(dir, StoreDir)
	self := m.Nodes[own.Slot]
	d := &daemon{
		log: log.With("node", self.Name), options: o, kit: own, calls: make(chan func()), flusher: newFlusher(),
	}
	d.manifest.Store(m)

	d.store, err = store.Open(storeDir, int64(m.StoreMB)<<20, m.Shape())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.store.Close()) }()
	if trouble := d.store.Trouble(); trouble != nil {
		d.log.Error("the store needed mending", "cause", trouble)
	}

	d.data = &trainingData{kit: own, store: d.store, manifest: d.manifest.Load}
	d.feed = live.New(live.Host{
		Kit: own, StoreDir: storeDir, Log: d.log, Machine: o.machine(), Once: o.Once,
		Do: d.do, Queued: d.lanes.queued, FlushSoon: d.flusher.soon, Labelled: d.data.labelled,
	}, m)
	d.data.feed = d.feed
	defer func() { err = errors.Join(err, d.feed.Close()) }()

	host, err := p2p.Listen(p2p.Config{
		Key: own.Key, Listen: self.ListenAddrs(), Members: members(m, own.Slot),
		Serve: d.serve, MDNS: !self.Local(), Log: d.log,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	d.links = links{transport: host, paces: map[int]*dailyPace{}, troubles: map[int]error{}}
	d.log.Info("listening", "addrs", host.Addrs())

	return d.work(ctx)
}

// work starts the daemon's other goroutines, and runs the loop until it ends.
func (d *daemon) work(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { d.flusher.run(ctx, d.log, d.store.Flush, d.feed.Flush) })
	d.lanes.start(ctx)
	// Saving the manifest sets space aside for later ones. It logs its own failure.
	d.saving.Go(func() { _ = d.saveManifest() })
	defer d.saving.Wait()
	defer d.feed.Stop()
	d.wake.began = time.Now()
	d.boot()
	d.observe()
	return d.loop(ctx)
}
