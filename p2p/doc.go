// Package p2p carries bytes between the members of a mesh. It owns every
// socket and is the only package that imports libp2p. It does not know what the
// bytes mean, never reads a manifest, and never decides that a neighbour is
// dead: an idle link sends nothing.
//
// A [Host] is a node's end. It keeps a link to each neighbour, over which
// [Host.Send] publishes one hop, and it answers requests from visitors. A
// [Visitor] is a sink's end: it listens on nothing and makes calls. Both speak
// TCP, Noise and yamux, so a peer is known by its Ed25519 key and nothing about
// identity depends on a clock.
//
// A path is the network between two ends. Every timeout follows what has been
// measured of it (measure.go, probe.go, timeout.go). Four more words name the
// layers, from the bottom up:
//
//   - A socket is one TCP connection (socket.go).
//   - A connection is a socket that Noise has secured and yamux has divided
//     into streams (endpoint.go, dial.go, gate.go).
//   - A session is the use of one connection for messages (session.go).
//   - A link is the lasting relation to a neighbour. It has at most one session
//     at a time, and dials when it has none (link.go, redial.go, offer.go).
//
// A message goes from [Host.Send] into its session's outbox (outbox.go), is
// published on the neighbour's topic (pubsub.go), and there goes from the
// subscription into the inbox (inbox.go) behind [Host.Packets].
package p2p
