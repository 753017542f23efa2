package relay

import (
	"patchwork/gossip"
)

// Installed returns the head and the sensor that a relay node answers with, or nil for
// what it lacks. The lab scores them apart from the node, in larger batches than spans allow.
func Installed(node *gossip.Node) (*Model, *Sensor) {
	r, ok := node.Protocol().(*relay)
	if !ok {
		return nil, nil
	}
	return r.model, r.sensor
}
