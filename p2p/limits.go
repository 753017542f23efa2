package p2p

import "time"

// Sizes that callers must respect.
const (
	// MaxMessage is the most that one Send carries.
	MaxMessage = 1 << 20
	// MaxRequest is the most that a request, or its reply, carries.
	MaxRequest = 16 << 20
)

const (
	// maxQueuedBytes and maxQueuedMessages bound what waits to leave on one
	// link. Beyond either, Send drops.
	maxQueuedBytes    = 16 << 20
	maxQueuedMessages = 8192

	// maxInboxBytes and maxInboxPackets bound what waits for the reader of
	// Packets. At either, links are no longer read, and senders queue.
	maxInboxBytes   = 4 << 20
	maxInboxPackets = 4096
	// readyPackets more sit in the channel, so that its reader can take a
	// burst without waiting.
	readyPackets = 16

	// streamWindow is what one stream may have in flight. More would fill a
	// faster path, and cost that much memory for each stalled stream.
	streamWindow = 1 << 20
	// maxCalls is how many calls a visitor makes to one node at once; more
	// wait their turn. maxStreams is what a host allows on one connection,
	// which leaves room for streams that are still closing.
	maxCalls   = 16
	maxStreams = 4 * maxCalls
	// maxConnections bounds the connections of one key, and so the number of
	// sink commands that can share it.
	maxConnections = 32
	// spareHandshakes is how many unproven connections a host holds beyond
	// one for each member that it admits.
	spareHandshakes = 128
	// maxFoundAddrs bounds the addresses taken from one mDNS answer.
	maxFoundAddrs = 4
)

const (
	// connectTimeout bounds the TCP connect. It is short because the kernel
	// answers even for a starved process, and because a longer one would sit
	// out the end of a partition in the kernel's backoff.
	connectTimeout = 3 * time.Second
	// handshakeTimeout bounds Noise, and then again the wait for a link on the
	// connection. It is long because both need the far process to run, and
	// hundreds of daemons may be starting on the same cores.
	handshakeTimeout = 20 * time.Second
	// refusalGrace is how long a stranger has to read why it was refused.
	refusalGrace = time.Second
	// A connection quiet for keepAlive is pinged, and closed if no answer
	// comes in stallTimeout. This clears away visitors that flew out of range.
	keepAlive    = 15 * time.Second
	stallTimeout = 30 * time.Second

	// The pause between dials doubles from minRedial. It stops at
	// redialPerDead for each neighbour that is down, so an idle host dials
	// about once a second however many are dead, or else at maxRedial. A node
	// that restarts waits for none of this, since it dials too.
	minRedial     = 50 * time.Millisecond
	redialPerDead = time.Second
	maxRedial     = 30 * time.Second
)
