package p2p

import "time"

// Link is what has been measured of the path to one node. While there is no
// connection, the times and the rate are those of the last one.
type Link struct {
	// RoundTrip is smoothed, and includes the time spent in queues.
	// MinRoundTrip is the least of the last few minutes. Both are zero until
	// the node has been reached. On Linux they come from the kernel, so a
	// process that is short of CPU does not make its link look slow.
	RoundTrip, MinRoundTrip time.Duration
	// Rate is the bytes a second that the path can deliver from the node, or zero
	// while that is unknown. It is LocalRate on loopback and on a wire. Elsewhere
	// a host knows it a few round trips after the link is up, and a visitor after
	// its first large reply.
	Rate int
	// Sent and Received are the socket bytes of all connections so far.
	// Received grows with each packet, even in the middle of a message.
	Sent, Received int64
	// SentIP estimates the IP bytes that Sent has cost: headers,
	// acknowledgements and retransmissions are included.
	SentIP int64
	// Trouble is nil, or says what is wrong with the neighbour. It matches
	// [ErrVersion], [ErrClone] or [ErrWrongKey].
	Trouble error
}

// LocalRate is the Rate of every path that is too fast to measure cheaply.
const LocalRate = 100_000_000 / 8

// history measures the successive sockets to one node as one path. Its owner's
// lock guards it.
type history struct {
	past   Link
	socket *socket // the latest, which may be closed
}

func (h *history) add(s *socket) {
	if s != h.socket {
		h.past, h.socket = h.measure(), s
	}
}

// measure sums the counts of all sockets, and takes the rest from the latest
// one that has measured it.
func (h *history) measure() Link {
	if h.socket == nil {
		return Link{}
	}
	l := h.socket.measure()
	l.Sent += h.past.Sent
	l.Received += h.past.Received
	l.SentIP += h.past.SentIP
	if l.RoundTrip == 0 {
		l.RoundTrip, l.MinRoundTrip = h.past.RoundTrip, h.past.MinRoundTrip
	}
	if l.Rate == 0 {
		l.Rate = h.past.Rate
	}
	return l
}
