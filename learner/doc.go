// Package learner owns the arithmetic of learning: layers, losses, the
// optimiser, the encoder and the head, metrics, and model files. It opens no
// socket or file, reads no clock, and draws only from generators that it is given.
//
// Activations are feature-major: a row is a feature and a column is a sample.
// The batch is then always the dimension that SIMD runs along, however narrow a
// layer is, and a sample's answer does not depend on its place in the batch.
// Once its buffers have grown to the batch, a training step allocates nothing.
package learner
