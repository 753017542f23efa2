package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"patchwork/dataset"
)

// The defaults and limits of live input.
const (
	DefaultLate     = 10 * time.Minute
	DefaultRecordMB = 64

	minWindow = dataset.MinWindow
	maxWindow = 24 * time.Hour
	maxLate   = 366 * 24 * time.Hour
)

// Clocks are the values of Live.Clock, the default first.
var Clocks = []string{"system", "sink"}

// ErrNotLive is for what only a mesh with live input can do.
var ErrNotLive = errors.New("the mesh takes no live readings: make a new one, and give it an `input`")

// Live is how a mesh takes readings as they happen.
type Live struct {
	WindowMS int64  `toml:"window_ms" comment:"A live sample is a window of this length."`
	HoldMS   int64  `toml:"hold_ms" comment:"How long a slow sensor's last value stands for later windows."`
	LateMS   int64  `toml:"late_ms" comment:"A reading that bears a time older than this is refused."`
	RecordMB int    `toml:"record_mb" comment:"The cap on the readings that a node keeps for later labels."`
	Clock    string `toml:"clock" comment:"system: the devices' clocks vote. sink: only a sink dates the mesh."`
}

func (m *Manifest) validateLive() error {
	for _, node := range m.Nodes {
		if m.Live == nil && !node.Input.Equal(Input{}) {
			return fmt.Errorf("node %q has an input, which needs these lines before the first node:\n[live]\n%s",
				node.Name, mustTOML(Wiring{}.settings()))
		}
		if err := node.validateInput(); err != nil {
			return fmt.Errorf("node %q: %w", node.Name, err)
		}
	}
	switch l := m.Live; {
	case l == nil:
	case !m.Method.Traits().Live:
		return errors.New("only relay takes live readings, since the others need all nodes in step: use `method relay`")
	case l.WindowMS < minWindow.Milliseconds() || l.WindowMS > maxWindow.Milliseconds():
		return fmt.Errorf("the window is %d ms: use %s to %s", l.WindowMS, minWindow, maxWindow)
	case min(l.HoldMS, l.LateMS) < 0 || max(l.HoldMS, l.LateMS) > maxLate.Milliseconds():
		return fmt.Errorf("hold is %d ms and late %d ms: keep each between 0 and a year", l.HoldMS, l.LateMS)
	case l.RecordMB < 1 || l.RecordMB > MaxStoreMB:
		return fmt.Errorf("record_mb is %d: use 1 to %d", l.RecordMB, MaxStoreMB)
	case !slices.Contains(Clocks, l.Clock):
		return fmt.Errorf("the clock is %q: use one of %s", l.Clock, strings.Join(Clocks, ", "))
	}
	return nil
}
