package p2p

import (
	"cmp"
	"context"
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
	// An unanswered dial costs about dialBytes. On a slow path, the limit keeps such
	// dials to 1/dialShare of the rate.
	dialBytes = 500
	dialShare = 100
	// In a long outage, the limit grows to 1/outageShare of its length so far.
	outageShare = 50
	// maxRedial bounds the limit in every case.
	maxRedial = 2 * time.Minute
	// wakeCheck is how soon a host notices that its machine has been suspended.
	wakeCheck = time.Second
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
		if !r.awaitDisconnection() {
			return
		}
		if errors.Is(err, syscall.ENETUNREACH) {
			// Our own radio is off, so the dial sent nothing. Dialling again soon
			// finds the moment when it comes back on.
			pause, outageBegan = min(pause, redialPerDown), time.Now()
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

// awaitDisconnection waits until there is no connection to the neighbour. It
// reports false if the link stops first.
func (r *redialer) awaitDisconnection() bool {
	for r.link.host.endpoint.isConnected(r.link.id) {
		select {
		case <-r.disconnected:
		case <-r.link.ctx.Done():
			return false
		}
	}
	return true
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

// giveWay keeps two ends that dial at once from both paying for a handshake.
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

// watchForWaking calls onWake after each suspension of the machine, until ctx ends.
// Timers stand still during a suspension and the wall clock does not, so it shows
// as a jump of the wall clock. A clock that is set only causes a needless dial.
func watchForWaking(ctx context.Context, wallClock func() time.Time, onWake func()) {
	for {
		began, wallBegan := time.Now(), wallClock()
		if !sleep(ctx, wakeCheck) {
			return
		}
		if wallClock().Sub(wallBegan)-time.Since(began) > wakeCheck {
			onWake()
		}
	}
}

// wallClock is the time without its monotonic reading.
func wallClock() time.Time { return time.Now().Round(0) }
