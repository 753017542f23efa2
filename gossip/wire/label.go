package wire

// Label labels the samples from From up to but excluding To.
type Label struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
	// Target is NaN where a label was withdrawn.
	Target float32
	// Given orders corrections. It is the sink's time, or more.
	Given int64
}
