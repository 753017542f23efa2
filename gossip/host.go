package gossip

import (
	"crypto/ed25519"
	"log/slog"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Config places a node in its mesh.
type Config struct {
	Self int
	Membership
	Method Method
	Data   Data
	Store  Store
	// Key signs the items that this node makes. It is needed only with a keyring.
	Key ed25519.PrivateKey
	// Vet judges the items that only the host understands: manifests and labels. It may be nil.
	Vet func(entry *wire.Entry, body []byte) error
	// Chunk fixes how many bytes of a body travel in one message. Zero lets each link find its own size.
	Chunk int
	// Log may be nil.
	Log *slog.Logger
}

// Membership is the part of a node's configuration that a new manifest can change.
type Membership struct {
	Graph     topology.Graph
	Positions []topology.Point
	// Members are the slots that are not revoked.
	Members topology.Set
	// Keys says who may sign each item. If it is nil, as in the lab, nothing is signed or checked.
	Keys *wire.Keyring
}

// epoch returns the number of keys that have been retired.
func (m Membership) epoch() uint64 {
	if m.Keys == nil {
		return 0
	}
	return m.Keys.Epoch
}

// Output is what a node asks of its host.
type Output struct {
	Sends []Send
	Jobs  []Job
	// Silent lists the neighbours that have just been given up. The host should close their connections and redial.
	Silent []int
	// Adopted lists the items that the node has just kept.
	Adopted []*wire.Entry
}

// Send is a message for one neighbour.
type Send struct {
	To      int
	Message *wire.Message
}

// Job is work too slow for the goroutine that drives the node. The host calls Run elsewhere, and then hands the job to
// [Node.Finish].
type Job struct {
	Lane Lane
	Run  func()
	done func()
}

// Lane is a queue of jobs. The jobs of one lane run one at a time, in order, and no lane waits for another.
type Lane int

// The lanes.
const (
	Short Lane = iota // encoding readings and answering
	Long              // training
	Disk              // reading the store for a neighbour
	Lanes             // the number of lanes
)

// outbox gathers a node's output until the host drains it.
type outbox struct{ Output }

// maxListed caps the reports, and the offers, in one message. That keeps it within what a transport must carry.
const maxListed = 256

// send numbers a message and queues it for a link. Long lists of reports or offers go ahead of it in parts.
func (o *outbox) send(l *link, m wire.Message) {
	for ; len(m.Reports) > maxListed; m.Reports = m.Reports[maxListed:] {
		o.send(l, wire.Message{Reports: m.Reports[:maxListed:maxListed]})
	}
	for ; len(m.Offers) > maxListed; m.Offers = m.Offers[maxListed:] {
		o.send(l, wire.Message{Offers: m.Offers[:maxListed]})
	}
	m.Sequence = l.nextSequence()
	o.Sends = append(o.Sends, Send{To: l.slot, Message: &m})
}

// work queues a job, and done for when it has run.
func (o *outbox) work(lane Lane, run, done func()) {
	o.Jobs = append(o.Jobs, Job{Lane: lane, Run: run, done: done})
}
