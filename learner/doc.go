// Package learner is the arithmetic of learning: layers, losses, the optimiser, metrics,
// model files, and relay's [Encoder] and [Head]. It knows nothing of the network. It opens
// no socket or file, reads no clock, and draws only from seeded generators.
//
// Activations are feature-major: a row is a feature and a column is a sample.
// The batch is then always the dimension that SIMD runs along, however narrow a
// layer is, and a sample's answer does not depend on its place in the batch.
// Once its buffers have grown to the batch, a training step allocates nothing.
package learner
