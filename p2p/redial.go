package p2p

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"
)

// The pause between dials doubles from minRedial up to a limit. A longer limit
// saves bytes, and delays only the healing of a partition: a neighbour that
// restarts or wakes does not wait for us, since it dials too.
const (
	minRedial = 50 * time.Millisecond
	// On a fast path the limit is redialPerDown for each link that is down, and at
	// most slowRedial. A host then dials about once a second, however many are down.
	redialPerDown = time.Second
	// slowRedial is the limit when dialling is futile: the neighbour's machine says
	// that no daemon runs, or the link has a trouble.
	slowRedial = 30 * time.Second
	// On a slow path, unanswered dials of dialBytes each may use one part in
	// dialShare of the rate.
	dialBytes = 500
	dialShare = 100
	// A long outage may be prolonged by one part in outageShare.
	outageShare = 50
	// maxRedial bounds the limit in every case.
	maxRedial = 2 * time.Minute
	// giveWayTrips is how many round trips a follower's dial waits for one from the
	// leader. A handshake takes two if no packet is lost.
	giveWayTrips = 8
)

// redialer dials a link's neighbour whenever there is no connection to it.
type redialer struct {
	link *link
	// disconnected is signalled when a connection to the neighbour has closed.
	disconnected chan struct{}
	// restart is signalled to start the pauses afresh. A connection is not enough
	// for that, since the neighbour may accept it and then refuse us.
	restart chan struct{}
}

// run returns when the link stops.
func (r *redialer) run() {
	l := r.link
	pause, outageBegan := minRedial, time.Now()
	for attempt := 1; ; attempt++ {
		err := r.dial(attempt)
		for l.host.endpoint.isConnected(l.id) {
			select {
			case <-r.disconnected:
			case <-l.ctx.Done():
				return
			}
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
			futile := errors.Is(err, syscall.ECONNREFUSED) || l.trouble.current() != nil
			pause = min(2*pause, r.limit(futile, time.Since(outageBegan)))
		case <-r.restart:
			pause, outageBegan, attempt = minRedial, time.Now(), 0
			sleep(l.ctx, rand.N(minRedial))
		case <-l.ctx.Done():
			return
		}
	}
}

// dial allows the time that the path needed before. Every fourth attempt treats
// the path as unknown, in case it has become slower.
func (r *redialer) dial(attempt int) error {
	l := r.link
	var path Link
	if attempt%4 != 0 {
		path = l.measure()
	}
	_, err := l.host.endpoint.dial(l.ctx, l.id, l.addresses(), func() Link { return path })
	if errors.Is(err, ErrWrongKey) && l.current() == nil {
		l.trouble.report(err, untilLinked)
	}
	return err
}

// limit returns the longest pause. A neighbour that has never been reached is
// taken to be as slow as the one that was measured last.
func (r *redialer) limit(futile bool, outage time.Duration) time.Duration {
	host := r.link.host
	rate := cmp.Or(r.link.measure().Rate, int(host.lastRate.Load()), LocalRate)
	return redialLimit(host.linksDown(), rate, futile, outage)
}

func redialLimit(linksDown, rate int, futile bool, outage time.Duration) time.Duration {
	down := time.Duration(max(linksDown, 1))
	limit := min(down*redialPerDown, slowRedial)
	if futile {
		limit = slowRedial
	}
	airtime := down * dialBytes * time.Second / time.Duration(rate)
	return min(max(limit, dialShare*airtime, outage/outageShare), maxRedial)
}

var errCrossed = errors.New("the neighbour's own dial has got through")

// giveWay spares a far path the second handshake when both ends dial at once.
// The follower calls it before each step of its own handshake. It waits while a
// handshake from the same address is under way, and fails if that was the leader's.
func (r *redialer) giveWay(s *socket) error {
	l, endpoint := r.link, r.link.host.endpoint
	roundTrip := s.measure().RoundTrip
	deadline := s.opened.Add(giveWayTrips * roundTrip)
	for endpoint.gate.lobby.holds(originOf(s.RemoteAddr())) && time.Now().Before(deadline) {
		if !sleep(l.ctx, roundTrip/4) {
			return l.ctx.Err()
		}
	}
	if endpoint.isConnected(l.id) {
		return errCrossed
	}
	return nil
}
