package gossip

import (
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/topology"
)

// Method is a way to learn and predict, with its settings.
type Method interface {
	// Start puts the method to work in one node.
	Start(mesh *Mesh) Protocol
}

// Protocol is a [Method] at work in one node. Only the goroutine that drives the node calls it.
type Protocol interface {
	// Vet judges a head, a table or a part before it is kept.
	Vet(entry *wire.Entry, body []byte) error
	// Adopted is called for each item that the node keeps. When the node starts, it is called for each stored item.
	Adopted(entry *wire.Entry, body []byte)
	// Receive is given every message from a neighbour.
	Receive(from int, m *wire.Message)
	// Tick is called once in each [TickPeriod].
	Tick()
	// Resting reports whether the method waits for nothing, so that its ticks may come a second late.
	Resting() bool
	// Advance starts whatever the events since its last call have made possible.
	Advance()
	// Play starts the prediction of a span.
	Play(p Play)
	// Settled reports whether the answers for a span that was played are stored, and no more is expected for it.
	Settled(span wire.Span) bool
	// Progress says how far training has come.
	Progress() wire.Progress
}

// Adapter is a [Protocol] that can take new settings without a restart. Any other keeps those that it started with.
type Adapter interface {
	// Adapt is given the method of a new manifest, which is of the same type as the one that was started.
	Adapt(method Method)
}

// Limiter is a [Protocol] whose items are far smaller than [wire.MaxItem]. The node then takes no larger one, so a
// member cannot make it hold more in memory than real items need.
type Limiter interface {
	// MaxSize returns the most bytes that a head, a table or a part may have.
	MaxSize(kind wire.Kind) int
}

// Responder is a [Protocol] that answers sinks' questions.
type Responder interface {
	// Answer calls reply once, on the node's goroutine, either at once or when a job is done.
	Answer(question Question, reply func(answer []byte, err error))
}

// Question is what a sink asks of a node's method.
type Question struct {
	Body []byte
	// Trusted is false for a read-only sink.
	Trusted bool
}

// Play hands a node its own readings for a span of samples.
type Play struct {
	Span wire.Span
	// Readings has a row for each sample, or none if the sensor had nothing.
	Readings readings.Readings
	// Held says that an earlier value stands in the readings for one that the sensor had no need to send.
	Held bool
	// In a mesh split by rows, Others has the rows of the span that belong to other nodes.
	Others topology.Set
	// Players are the nodes that were given the same span. Nil means all.
	Players topology.Set
	// Fault cuts links for this span, which must then have a Take of its own.
	Fault *topology.Fault
}

// Data is a node's own training data. Only jobs call it, so it may be slow.
type Data interface {
	// Examples returns the node's labelled readings, by ascending sample. In a mesh that predicts its own sensors,
	// every reading counts as labelled.
	Examples() (samples []int64, rows readings.Readings, err error)
	// Labels returns each sample's target, which is NaN if unknown, and whether the sample is held out for validation.
	Labels(samples []int64) (targets []float32, held []bool, err error)
}

// MaxExamples caps the labelled readings of one node.
const MaxExamples = 1 << 24
