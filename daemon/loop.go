package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"patchwork/daemon/store"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/p2p"
)

const (
	// maxBurst caps the events taken in before the node gets to answer them.
	maxBurst = 256
	// flushEvery trades wear on an SD card against the answers that a power cut
	// takes from this node. A sink sees only flushed ones, so none was acknowledged.
	flushEvery = 10 * time.Second
	// choreTicks spaces the work that need not be prompt.
	choreTicks = 10
	// revokedTicks lets a revoked node's last replies leave before it stops.
	revokedTicks = 5
)

func (d *daemon) loop(ctx context.Context) error {
	pace := newPace()
	defer pace.Stop()
	for events := 1; d.revoked <= revokedTicks; events++ {
		select {
		case <-ctx.Done():
			d.log.Info("stopping")
			return nil
		case packet := <-d.host.Packets():
			d.tick(pace.due())
			d.receive(packet)
		case call := <-d.calls:
			d.tick(pace.due())
			call()
		case done := <-d.lanes.done:
			d.tick(pace.due())
			if d.lanes.finish(done); done.node == d.node {
				d.node.Finish(done.Job)
			}
		case <-pace.C:
			d.tick(pace.due())
		}
		if len(d.host.Packets())+len(d.lanes.done) > 0 && events%maxBurst != 0 {
			continue
		}
		d.feed.Advance()
		d.carryOut(d.node.Drain())
		pace.plan(d.rest())
	}
	return errors.New(`the operator revoked or replaced this node's key: get a new kit from "patchwork node add" or "patchwork node replace"`)
}

func (d *daemon) tick(count int) {
	for range count {
		d.node.Tick()
		d.feed.Tick()
		if d.ticks++; d.ticks%choreTicks == 0 {
			d.chores()
		}
		if d.revoked > 0 {
			d.revoked++
		}
	}
}

// rest returns how many ticks may pass before the loop must wake.
func (d *daemon) rest() int {
	if d.revoked > 0 || len(d.waiters) > 0 || !d.feed.Resting() {
		return 1
	}
	return d.node.Rest()
}

func (d *daemon) receive(packet p2p.Packet) {
	switch {
	case packet.Data != nil:
		for data := packet.Data; len(data) > 0; {
			message, rest, err := wire.DecodeFirst(data)
			if err != nil {
				d.log.Debug("dropped a message", "from", packet.From, "cause", err)
				return
			}
			data = rest
			d.feed.Overhear(packet.From, message)
			d.node.Receive(packet.From, message)
		}
	case packet.Up:
		d.up.Add(packet.From)
		d.node.LinkUp(packet.From)
	default:
		d.up.Remove(packet.From)
		d.node.LinkDown(packet.From)
	}
}

// send puts small messages for one neighbour end to end in one packet, since
// packets cost more than bytes.
func (d *daemon) send(sends []gossip.Send) {
	slices.SortStableFunc(sends, func(a, b gossip.Send) int { return cmp.Compare(a.To, b.To) })
	for i, send := range sends {
		if !d.up.Has(send.To) {
			continue
		}
		d.feed.Stamp(send.Message)
		wire.MarshalTo(&d.packet, send.Message)
		if d.packet.Len() >= gossip.ChunkSize || i == len(sends)-1 || sends[i+1].To != send.To {
			d.host.Send(send.To, bytes.Clone(d.packet.Bytes()))
			d.packet.Reset()
		}
	}
}

func (d *daemon) carryOut(out gossip.Output) {
	d.send(out.Sends)
	for _, slot := range out.Silent {
		d.host.Reset(slot)
	}
	d.lanes.add(d.node, out.Jobs)
	d.waiters = slices.DeleteFunc(d.waiters, func(w waiter) bool { return w.wake(d.node) })
	if d.store.Pending() > store.FlushBytes {
		d.flushSoon()
	}
	if slices.ContainsFunc(out.Adopted, func(e *wire.Entry) bool { return e.Kind == wire.KindManifest }) {
		d.followManifest()
	}
	// A node that goes straight from training to serving may never be idle enough for chores to do this.
	d.heap.trained = d.heap.trained || slices.ContainsFunc(out.Adopted, func(e *wire.Entry) bool { return e.Kind == wire.KindHead })
	if d.heap.trained && d.node.Status().Progress.Phase == wire.Idle {
		if d.heap.trained = false; d.heap.slack() {
			d.heap.trim()
		}
	}
}

func (d *daemon) flushSoon() {
	select {
	case d.flush <- struct{}{}:
	default:
	}
}

func (d *daemon) chores() {
	if d.store.Lost() && d.revoked == 0 {
		d.log.Error("the store gave up something damaged; asking the neighbours for it")
		d.boot()
	}
	d.node.SetHealth(d.health())
	d.observe()
	if d.lanes.idle() && len(d.waiters) == 0 && d.heap.slack() && d.node.Status().Progress.Phase == wire.Idle {
		d.heap.trim()
	}
}

func (d *daemon) health() wire.Health {
	health := wire.Health{StoreBytes: d.store.Size(), Manifest: d.manifest.Load().Version}
	health.BytesSent, _ = d.host.Traffic()
	health.Dropped = d.host.Dropped()
	if trouble := d.store.Trouble(); trouble != nil {
		health.Warnings = append(health.Warnings, wire.Warn(wire.WarnStore, trouble))
	}
	d.feed.Describe(&health)
	return health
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

func (d *daemon) keepFlushing(ctx context.Context) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for wake := d.flush; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
		wake = d.flush
		if err := errors.Join(d.store.Flush(), d.feed.Flush()); err != nil {
			d.log.Error("predictions or readings are waiting in memory", "cause", err)
			wake = nil // a failing disk is tried only by the clock
		}
	}
}
