package daemon

import (
	"context"
	"errors"

	"patchwork/daemon/store"
	"patchwork/gossip"
	"patchwork/gossip/wire"
)

const (
	// maxBurst caps the events that the loop takes in before the node gets to answer them. More would make fewer and
	// larger messages, and keep the first event waiting longer.
	maxBurst = 256
	// choreTicks spaces the work that need not be prompt. A node at rest wakes only for that.
	choreTicks = int(gossip.Second)
	// revokedTicks lets a revoked node's last replies leave before it stops.
	revokedTicks = 5
)

var errRevoked = errors.New("the operator revoked or replaced this node's key: " +
	`get a new kit from "patchwork node add" or "patchwork node replace"`)

// loop feeds events to the node, and carries out what the node asks for.
func (d *daemon) loop(ctx context.Context) error {
	pace, packets := newPace(), d.links.transport.Packets()
	defer pace.Stop()
	for events := 1; d.revoked <= revokedTicks; events++ {
		select {
		case <-ctx.Done():
			d.log.Info("stopping")
			return nil
		case packet := <-packets:
			d.tick(pace.due())
			if err := d.links.receive(d.node, packet, d.feed.Overhear); err != nil {
				d.log.Debug("dropped a message", "from", packet.From, "cause", err)
			}
		case call := <-d.calls:
			d.tick(pace.due())
			call()
		case done := <-d.lanes.done:
			d.tick(pace.due())
			d.lanes.finish(done, d.node)
		case <-pace.C:
			d.tick(pace.due())
		}
		if len(packets)+len(d.lanes.done) > 0 && events%maxBurst != 0 {
			continue
		}
		d.feed.Advance()
		d.carryOut(d.node.Drain())
		if d.options.Once && d.maySleep() {
			return d.feed.Fault()
		}
		pace.plan(d.rest())
	}
	return errRevoked
}

// do runs a function on the loop, and waits for it.
func (d *daemon) do(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	select {
	case d.calls <- func() { done <- call() }:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *daemon) tick(count int) {
	for range count {
		d.node.Tick()
		d.feed.Tick()
		d.ticks++
		if d.ticks%choreTicks == 0 {
			d.chores()
		}
		if d.revoked > 0 {
			d.revoked++
		}
	}
}

// rest returns how many ticks may pass before the loop must wake.
func (d *daemon) rest() int {
	if d.revoked > 0 || d.replays.waiting() || !d.feed.Resting() || !d.node.Resting() {
		return 1
	}
	return choreTicks - d.ticks%choreTicks
}

func (d *daemon) carryOut(out gossip.Output) {
	d.links.send(out.Sends, d.feed.Stamp)
	for _, slot := range out.Silent {
		d.links.transport.Reset(slot)
	}
	d.lanes.add(d.node, out.Jobs)
	d.replays.wake(d.node)
	if d.store.Pending() > store.FlushBytes {
		d.flusher.soon()
	}
	for _, entry := range out.Adopted {
		switch entry.Kind {
		case wire.KindManifest:
			d.followManifest()
		case wire.KindHead:
			d.heap.trained = true
		}
	}
	// A node that goes straight from training to serving may never be idle enough for the chores to trim the heap.
	if d.heap.trained && !d.training() {
		d.heap.trained = false
		d.heap.trim()
	}
}

func (d *daemon) training() bool { return d.node.Protocol().Progress().Phase != wire.Idle }

func (d *daemon) chores() {
	if d.store.Lost() && d.revoked == 0 {
		d.log.Error("the store gave up something damaged; asking the neighbours for it")
		d.boot()
	}
	d.checkHealth()
	d.observe()
	if d.lanes.idle() && !d.replays.waiting() && !d.training() {
		d.heap.trim()
	}
}

// checkHealth tells the node how its links, its store and its inputs are.
func (d *daemon) checkHealth() {
	for _, slot := range d.links.neighbours {
		d.links.measure(d.node, slot)
	}
	m := d.manifest.Load()
	health := wire.Health{StoreBytes: d.store.Size(), Manifest: m.Version, Warnings: d.links.warnings(m)}
	health.BytesSent, _ = d.links.transport.Traffic()
	health.Dropped = d.links.transport.Dropped()
	if trouble := d.store.Trouble(); trouble != nil {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnStore, trouble))
	}
	d.feed.Describe(&health)
	d.node.SetHealth(health)
}
