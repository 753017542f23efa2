package relay

import (
	"patchwork/gossip"
	"patchwork/learner"
)

// Installed returns the head and the encoder that a relay node answers with, or nil for
// what it lacks. The lab scores them apart from the node, in larger batches than spans allow.
func Installed(node *gossip.Node) (*Model, learner.Encoder) {
	r, ok := node.Protocol().(*relay)
	switch {
	case !ok:
		return nil, nil
	case r.sensor == nil:
		return r.model, nil
	}
	return r.model, r.sensor.encoder
}
