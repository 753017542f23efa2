package manifest

import (
	"cmp"

	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/gossip/lockstep"
	"patchwork/learner"
	"patchwork/topology"
)

// Protocol returns what each node of a mesh runs under a resolved method. The
// daemon and the lab both ask here, so they cannot come to differ.
func (m Method) Protocol(scene dataset.Scene, nodes int, seed uint64) gossip.Method {
	if m.Name != "relay" {
		return gossip.Lockstep{Plan: lockstep.Plan{
			Method: m.Name, Task: scene.Target.Task(), Seed: seed, Latent: m.Latent, Hidden: m.Hidden, Depth: m.Depth,
			Gossip: m.Gossip, Rule: lockstep.Averaging(cmp.Or(m.Rule, Rules[0])), Fault: topology.Fault{Kind: m.TrainFault, Rate: m.TrainRate},
		}}
	}
	recipe := learner.Recipe{Task: scene.Target.Task(), Nodes: nodes, Latent: m.Latent, Hidden: m.Hidden, Seed: seed}
	return gossip.Relay{Recipe: recipe, Trainers: m.Trainers, Hops: m.Hops}
}

// Held marks the training rows that are kept for validation. The paper's methods
// keep its fifth. The others only calibrate and score models on them, for which a
// few thousand are enough.
func (m Method) Held(scene dataset.Scene, targets []float32) []bool {
	switch {
	case m.Name != "relay":
		return scene.Held(targets, lockstep.HeldOneIn)
	case len(targets) >= 40_000:
		return scene.Held(targets, 20)
	}
	return scene.Held(targets, 10)
}
