// Package gossip decides what nodes say to each other, and when.
//
// A [Node] is a state machine. Its host feeds it events (a message, a tick, a
// finished job, a reading) and then drains the messages to send and the jobs to
// run. The daemon hosts a Node on libp2p, and the lab hosts the same Node on
// package memnet.
//
// Every method stands on three layers:
//
//   - heartbeats tell a node which neighbours are alive (neighbours.go);
//   - reports, flooded when they change, tell it who is on its island (reports.go);
//   - the catalogue spreads what every node should hold: the manifest, labels,
//     the order to train, training latents and the best head (catalogue.go).
//
// Nothing is commanded twice. A node compares what it holds with what it should
// hold and works on the difference, so a restart, a late joiner and a healed
// partition all take the ordinary path.
//
// The package opens no socket or file, reads no clock and draws no global
// randomness. Time is the count of calls to [Node.Tick].
package gossip
