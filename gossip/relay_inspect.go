package gossip

import "patchwork/learner"

// Installed returns the head and the encoder that a relay node answers with, or nil for
// what it lacks. The lab scores them apart from the node, in larger batches than spans allow.
func (n *Node) Installed() (*Model, *learner.Encoder) {
	r, ok := n.method.(*relay)
	switch {
	case !ok:
		return nil, nil
	case r.sensor == nil:
		return r.model, nil
	}
	return r.model, r.sensor.encoder
}
