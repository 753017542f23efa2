package wire

import "fmt"

// Order is the operator's order to train.
type Order struct {
	Run uint64 `cbor:"1,keyasint"`
	// Epochs and Effort are zero for the method's defaults.
	Epochs int     `cbor:"2,keyasint,omitempty"`
	Effort float64 `cbor:"3,keyasint,omitempty"`
}

// Limits of an order.
const (
	MaxEpochs = 100_000
	MaxEffort = 1000
)

// Validate checks the order's limits.
func (o Order) Validate() error {
	if o.Epochs < 0 || o.Epochs > MaxEpochs {
		return fmt.Errorf("%d epochs: give a number from 1 to %d", o.Epochs, MaxEpochs)
	}
	if !(o.Effort >= 0 && o.Effort <= MaxEffort) {
		return fmt.Errorf("effort %g: give a number above 0 and at most %d", o.Effort, MaxEffort)
	}
	return nil
}
