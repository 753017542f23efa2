// Package gossip is one node's view of the mesh. It knows which neighbours are alive, who is on the node's island, and
// which items every node should hold. It knows no learner and no method: a [Method] sees the node through a [Mesh].
//
// A [Node] is a state machine. Its host feeds it events (a message, a tick, a finished job, a reading) and then drains
// the messages to send and the jobs to run. The daemon hosts a Node on libp2p, and the lab hosts the same Node on
// package memnet.
//
// A node has four parts, each of which uses only those listed before it:
//
//   - a link for each neighbour decides whether it is alive, and how long to wait for it (link.go);
//   - the view holds every node's report, and derives the island and its routes from them (view.go);
//   - downloads pull bytes from a neighbour, at the pace of its link (download.go);
//   - the catalogue holds the best item under each key (catalogue.go), and fetches better ones (fetch.go).
//
// Heartbeats and hellos keep neighbours' views and catalogues the same (sync.go). A [Spread] carries one span's latents
// over the routes, for a method that needs that.
//
// No command has to be repeated. A node compares what it holds with what it should hold and works on the difference, so
// a restart, a late joiner and a healed partition all take the ordinary path.
//
// The package opens no socket or file, reads no clock and draws no global randomness. Time is the count of calls to
// [Node.Tick].
package gossip
