// Package kernel owns the float32 loops in which training spends its time: the
// matrix products, transposes, and element-wise arithmetic. It is the only
// package with assembly, and knows nothing of layers or models.
//
// The first argument is the destination and sets the length. An element-wise
// routine's destination may be one of its sources, but may not overlap it in
// part. A source that is too short panics before anything is written.
//
// Each element-wise routine is a Go loop that starts where its assembly twin
// stopped, so the one loop is the specification, the tail and the portable path.
package kernel
