package wire

// Label labels the samples from From up to but excluding To.
type Label struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
	// Target is NaN where a label was withdrawn.
	Target float32
	// Where labels overlap, the one with the higher Given counts. It is at least the sink's time when it gave the
	// label.
	Given int64
}
