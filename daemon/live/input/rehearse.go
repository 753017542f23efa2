package input

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"patchwork/dataset"
)

// maxAhead is how far ahead of this machine's clock a rehearsal lets a time be.
const maxAhead = 2 * time.Second

// verdict is what a rehearsal prints of one reading.
type verdict struct {
	Topic string `json:"topic"`
	// Values has a number or a category for each column that got one.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Frame is the size of a camera's frame.
	Frame string `json:"frame,omitempty"`
	// Time is the time that the reading bears, or else that of its arrival.
	Time string `json:"time,omitempty"`
	// Gaps says, by column, why a value was not used.
	Gaps       map[string]string `json:"gaps,omitempty"`
	PassedOver string            `json:"passed_over,omitempty"`
	Error      string            `json:"error,omitempty"`
}

// Rehearse runs a node's sources, and writes a line of JSON for each reading that they
// bring, or for why a message gave none. It stores and publishes nothing, and leaves
// the daemon's session at the broker alone. It returns when ctx ends, or when stdin
// does if that is the only source. It does not use config.Deliver.
func Rehearse(ctx context.Context, config Config, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	var writeErr error
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	config.Deliver = func(_ context.Context, r Reading) error {
		mu.Lock()
		defer mu.Unlock()
		writeErr = cmp.Or(writeErr, encoder.Encode(judge(config, r)))
		if writeErr != nil {
			stop()
		}
		return r.Err
	}
	config.rehearsal, config.Name = true, "pw-test-"+rand.Text()[:8]

	in := Start(config)
	var ended <-chan struct{}
	others := config.Input
	others.Stdin = false
	if !others.Reads() {
		ended = in.Settled()
	}
	select {
	case <-ctx.Done():
	case <-ended:
	}
	in.Close()
	mu.Lock()
	defer mu.Unlock()
	return writeErr
}

func judge(config Config, r Reading) verdict {
	v := verdict{Topic: r.topic, Gaps: r.gaps}
	at := cmp.Or(r.Time, r.Arrived)
	age := r.Arrived.Sub(at)
	switch {
	case isPassedOver(r.Err):
		v.PassedOver = r.Err.Error()
	case r.Err != nil:
		v.Error, v.Gaps = r.Err.Error(), nil
	default:
		v.Values, v.Frame = valuesOf(config.View, r.Values.Values), r.frameSize
		v.Time = at.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	if r.Err == nil && (age < -maxAhead || age > config.Late+config.Window) {
		v.Error = fmt.Sprintf("the daemon would refuse this time, which is %v from this machine's: set the "+
			"device's clock or the mesh's zone, or ignore it with the field time=none", age.Abs().Round(time.Second))
	}
	return v
}

// valuesOf spells a reading's values in JSON, by column.
func valuesOf(view dataset.View, row []float32) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for _, c := range view.Columns {
		switch {
		case isGap(row[0]):
		case len(c.Categories) == 0:
			values[c.Name] = strconv.AppendFloat(nil, float64(row[0]), 'f', -1, 32)
		default:
			values[c.Name], _ = json.Marshal(c.Categories[slices.Index(row, 1)]) // a string always encodes
		}
		row = row[max(1, len(c.Categories)):]
	}
	return values
}
