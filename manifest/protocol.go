package manifest

import (
	"patchwork/dataset"
	"patchwork/gossip"
	"patchwork/learner"
)

// Protocol returns what each node of a mesh runs under a resolved method. The
// daemon and the lab both ask here, so they cannot come to differ.
func (m Method) Protocol(scene dataset.Scene, nodes int, seed uint64) gossip.Method {
	recipe := learner.Recipe{Task: scene.Target.Task(), Nodes: nodes, Latent: m.Latent, Hidden: m.Hidden, Seed: seed}
	return gossip.Relay{Recipe: recipe, Trainers: m.Trainers, Hops: m.Hops}
}

// Held reports whether a sample is kept for validation, in a mesh that was given
// so many training rows. The paper's methods keep its fifth. Relay only
// calibrates and compares heads on them, for which a few thousand are enough.
func (m Method) Held(sample, block, rows int64) bool {
	switch {
	case !m.Relay():
		return dataset.Held(sample, block, 5)
	case rows >= 40_000:
		return dataset.Held(sample, block, 20)
	}
	return dataset.Held(sample, block, 10)
}
