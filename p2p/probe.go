package p2p

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

// A link's rate is measured by packet pairs, because the kernel's own estimate
// is low whenever little is being sent. One end asks for a probe. The other
// sends a one-byte header and, right behind it, padding. The padding's size over
// the gap between their arrivals is the rate of the path's slowest hop, however
// long the path's delay and its queues are.
//
// A header, or a request, is one byte: the probe's order, with askBit set in a
// request. The padding is smallWrite << order bytes.
const (
	askBit = 0x80
	// A probe of maxOrder has 8 KiB, which TCP sends at once on a new connection.
	maxOrder = 5
	// A gap under minGap is too short to trust on a busy machine, so the next
	// probe is four times the size. A longer minGap would cost more bytes.
	minGap = 20 * time.Millisecond
	// A measurement is the highest rate of several probes, because a packet that is
	// lost or held back by TCP makes a gap too long. Such a gap is at least a round
	// trip, so a shorter one is better evidence and counts twice. More evidence would
	// make a low result rarer, at about 500 bytes a probe.
	evidenceNeeded = 4
	// probeOverhead is what the padding's packet carries besides: 30 bytes of
	// yamux and Noise, and its headers.
	probeOverhead = 30 + packetHeaders
	// The rate is measured anew if the round trip has changed by driftFactor, which
	// is more than ordinary queues do. The checks are driftCheck apart at first, and
	// twice as far after each new measurement, so an unsteady path costs little.
	driftFactor = 8
	driftCheck  = 15 * time.Second
	// A link that has moved more than quietBytes since the last check is not probed,
	// because the probe would only measure its share of the path.
	quietBytes = 64 << 10
)

// prober measures a connection's rate, and lets the other end do the same.
type prober struct {
	stream network.Stream
	socket *socket
	// lastRate is shared by all of the host's probers.
	lastRate *atomic.Int64

	needed int // evidence still to gather; a request is outstanding while it is positive
	best   int // the highest rate of the present measurement

	roundTrip  time.Duration // of the path when it was last measured
	checkEvery time.Duration
	moved      int64 // the socket's bytes at the last check
}

// run returns when the stream fails.
func (p *prober) run() error {
	p.checkEvery = driftCheck
	err := p.begin()
	for err == nil {
		err = p.handleNext()
	}
	return err
}

// begin starts a measurement. A local path needs none.
func (p *prober) begin() error {
	path := p.socket.measure()
	p.roundTrip = path.RoundTrip
	if p.socket.isLocal(path) {
		p.socket.setRate(LocalRate)
		return nil
	}
	p.needed, p.best = evidenceNeeded, 0
	return p.ask(0)
}

func (p *prober) ask(order byte) error {
	_, err := p.stream.Write([]byte{askBit | order})
	return err
}

func (p *prober) handleNext() error {
	_ = p.stream.SetReadDeadline(time.Now().Add(p.checkEvery))
	header, err := readByte(p.stream)
	arrived := time.Now()
	_ = p.stream.SetReadDeadline(time.Time{})
	order := header &^ askBit
	switch {
	case os.IsTimeout(err) && !p.stream.Conn().IsClosed():
		return p.checkDrift()
	case err != nil:
		return err
	case order > maxOrder:
		return fmt.Errorf("probe of order %d is over the limit of %d", order, maxOrder)
	case header&askBit != 0:
		return p.send(order)
	}
	return p.receive(order, arrived)
}

func (p *prober) send(order byte) error {
	padding := make([]byte, smallWrite<<order)
	if _, err := p.stream.Write([]byte{order}); err != nil {
		return err
	}
	_, err := p.stream.Write(padding)
	return err
}

// receive times the padding, and then asks for another probe or sets the rate.
func (p *prober) receive(order byte, headerArrived time.Time) error {
	size := smallWrite << order
	if _, err := io.CopyN(io.Discard, p.stream, int64(size)); err != nil {
		return err
	}
	gap := time.Since(headerArrived)
	if gap < minGap && order < maxOrder {
		return p.ask(min(order+2, maxOrder))
	}
	p.best = max(p.best, rateOf(size, gap))
	p.needed--
	if gap < max(p.socket.measure().MinRoundTrip, minGap) {
		p.needed--
	}
	if p.needed > 0 {
		return p.ask(order)
	}
	p.socket.setRate(p.best)
	p.lastRate.Store(int64(p.best))
	return nil
}

// checkDrift begins a measurement if the link is quiet and its path has changed.
func (p *prober) checkDrift() error {
	path := p.socket.measure()
	moved := path.Sent + path.Received
	quarterLoad := int64(path.Rate) * int64(p.checkEvery/time.Second) / 4
	quiet := moved-p.moved <= min(quietBytes, quarterLoad)
	p.moved = moved
	if p.needed > 0 || !quiet || !hasDrifted(p.roundTrip, path.RoundTrip) {
		return nil
	}
	p.checkEvery *= 2
	return p.begin()
}

// hasDrifted ignores changes among short round trips, which say more about the two
// machines than about the path.
func hasDrifted(then, now time.Duration) bool {
	longer, shorter := max(then, now), min(then, now)
	return longer >= congestedRoundTrip && longer > driftFactor*shorter
}

// rateOf returns the bytes a second at which a body of this size arrived.
func rateOf(size int, gap time.Duration) int {
	return int(min(float64(size+probeOverhead)/gap.Seconds(), LocalRate))
}
