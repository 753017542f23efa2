// Package p2p carries bytes between the members of a mesh. It owns every
// socket and is the only package that imports libp2p; it knows nothing of what
// the bytes mean and never reads a manifest.
//
// A [Host] is a node's end. It keeps one link to each neighbour, over which
// [Host.Send] publishes one hop, and it answers requests from visitors. A
// [Visitor] is a sink's end: it listens on nothing and makes calls. Both speak
// TCP, Noise and yamux, so a peer is known by its Ed25519 key and nothing about
// identity depends on a clock.
//
// A message goes from host.go through link.go (which connection), session.go
// and router.go (pubsub on that connection) to the neighbour's inbox.go. Every
// bound is in limits.go.
package p2p
