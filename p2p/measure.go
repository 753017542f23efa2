package p2p

import (
	"errors"
	"time"
)

// The troubles that a link can have. Test for them with [errors.Is].
var (
	ErrVersion = errors.New("it speaks another version of the protocol")
	ErrClone   = errors.New("two devices use its key")
)

// Link is what has been measured of the path to one node. While there is no
// connection, the times and the rate are those of the last one.
type Link struct {
	// RoundTrip is smoothed, and includes the time spent in queues.
	// MinRoundTrip is the least of the last few minutes. Both are zero until
	// the node has been reached. On Linux they come from the kernel, so a
	// process that is short of CPU does not make its link look slow.
	RoundTrip, MinRoundTrip time.Duration
	// Rate is the bytes a second that the path can deliver when nothing else
	// uses it, or zero while that is unknown. It is right to within a factor of
	// about two up to a few Mbit/s, and is LocalRate on a wire or on loopback.
	Rate int
	// Sent and Received are the socket bytes of all connections so far.
	// Received grows with each packet, even in the middle of a message.
	Sent, Received int64
	// SentIP estimates the IP bytes that Sent has cost: headers,
	// acknowledgements and retransmissions are included.
	SentIP int64
	// Trouble matches [ErrVersion] or [ErrClone], or is nil.
	Trouble error
}

// LocalRate is the Rate of every path that is too fast to measure cheaply.
const LocalRate = 100_000_000 / 8

// after returns l as the continuation of an earlier connection: the counts are
// summed, and what l has not measured yet is taken from earlier.
func (l Link) after(earlier Link) Link {
	l.Sent += earlier.Sent
	l.Received += earlier.Received
	l.SentIP += earlier.SentIP
	if l.RoundTrip == 0 {
		l.RoundTrip, l.MinRoundTrip = earlier.RoundTrip, earlier.MinRoundTrip
	}
	if l.Rate == 0 {
		l.Rate = earlier.Rate
	}
	return l
}

// slack is how long the path alone may keep a live node silent: a queue that
// fills in a slow radio, and a packet that is lost four times running.
func (l Link) slack() time.Duration {
	queue := min(100*l.MinRoundTrip, 10*time.Second)
	return min(queue+16*l.RoundTrip, 2*time.Minute)
}

// history measures the successive connections to one node as one path. Its
// owner's lock guards it.
type history struct {
	past   Link
	socket *socket // the latest, which may be closed
}

func (h *history) add(s *socket) {
	if s != h.socket {
		h.past, h.socket = h.measure(), s
	}
}

func (h *history) measure() Link {
	if h.socket == nil {
		return h.past
	}
	return h.socket.measure().after(h.past)
}
