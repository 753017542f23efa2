package p2p

// Sizes that callers must respect.
const (
	// MaxMessage is the most that one Send carries.
	MaxMessage = 1 << 20
	// MaxRequest is the most that a request, or its reply, carries.
	MaxRequest = 16 << 20
)

// These limits bound the memory that peers can make a host spend.
const (
	// maxOutboxBytes and maxOutboxMessages bound what waits to leave on one
	// link. Beyond either, Send drops.
	maxOutboxBytes    = 16 << 20
	maxOutboxMessages = 8192

	// maxInboxBytes and maxInboxPackets bound what waits for the reader of
	// Packets. At either, links are no longer read, and senders queue.
	maxInboxBytes   = 4 << 20
	maxInboxPackets = 4096
	// A further readyPackets packets sit in the channel, so that its reader can take a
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
