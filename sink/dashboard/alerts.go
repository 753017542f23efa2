package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"patchwork/gossip/wire"
	"patchwork/internal/option"
	"patchwork/internal/plural"
	"patchwork/manifest"
)

const (
	// A sensor counts as silent after overdueWindows with no reading, and no sooner than minOverdue.
	// Less would name a dead one sooner, and also one that is only irregular.
	overdueWindows = 3
	minOverdue     = 5 * time.Second
	// maxNamed is how many nodes an alert names.
	maxNamed = 6
)

// overdue returns the age at which a live reading or answer is out of date.
func overdue(live *manifest.Live) time.Duration {
	return max(minOverdue, time.Duration(overdueWindows*live.WindowMS+live.HoldMS)*time.Millisecond)
}

// markSilent finds the living nodes whose sensors send nothing. A sensor that reports only
// changes is not silent while the answers still hear it.
func (s *state) markSilent(m *manifest.Manifest) {
	if m.Live == nil {
		return
	}
	limit := overdue(m.Live)
	var latest sample
	if len(s.Answers.Latest) > 0 && s.Now.Sample-s.Answers.Latest[0].Sample < limit.Milliseconds() {
		latest = s.Answers.Latest[0]
	}
	for i, n := range s.Nodes {
		senses := n.Alive && !m.Nodes[n.slot].Blind()
		quiet := n.ReadingAge == nil || *n.ReadingAge > limit.Seconds()
		s.Nodes[i].Silent = senses && quiet && !latest.Heard.Has(n.slot)
	}
}

// alerts returns all the present troubles, the gravest first.
func (s *state) alerts(m *manifest.Manifest, dir string) []string {
	if s.Story != "" && len(s.Answers.Latest) == 0 { // A story begins by starting the daemons.
		return nil
	}
	var alerts []string
	for _, err := range []error{cmp.Or(s.silence, s.unplayed), s.stale} {
		if err != nil {
			text := option.WithFolder(err.Error(), dir)
			alerts = append(alerts, strings.ToUpper(text[:1])+text[1:]+".")
		}
	}
	if s.silence != nil {
		return alerts
	}
	var down, silent, warned []string
	var lostRows int64
	for _, n := range s.Nodes {
		switch {
		case !n.Alive:
			down = append(down, n.Name)
			lostRows += cmp.Or(m.Nodes[n.slot].Silo, new(manifest.Silo)).Test
		case n.Silent && n.ReadingAge == nil:
			silent = append(silent, n.Name+" (none yet)")
		case n.Silent:
			silent = append(silent, n.Name)
		}
		for _, warning := range n.Warnings {
			if warning.Code != wire.WarnNoReadings {
				warned = append(warned, fmt.Sprintf("%s (%s)", n.Name, warning.Code))
			}
		}
	}
	if len(down) > 0 {
		alert := fmt.Sprintf("%s %s down.", list(down), plural.Pick(len(down), "is", "are"))
		if lostRows > 0 {
			alert += fmt.Sprintf(" No other node can answer %s %s.",
				plural.Pick(len(down), "its", "their"), plural.Of(lostRows, "test row"))
		}
		alerts = append(alerts, alert)
	}
	if len(silent) > 0 {
		alerts = append(alerts, fmt.Sprintf("No readings come from %s.", list(silent)))
	}
	if len(warned) > 0 {
		alerts = append(alerts, fmt.Sprintf("Warnings: %s. Pick a node for the cause.", list(slices.Compact(warned))))
	}
	return alerts
}

func list(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// advice returns the next step for a mesh that runs and has no model, and "" for any other.
func (s *state) advice(m *manifest.Manifest) string {
	some := func(is func(node) bool) bool { return slices.ContainsFunc(s.Nodes, is) }
	switch {
	case s.silence != nil, some(func(n node) bool { return n.Trained || n.Phase != wire.Idle }):
		return ""
	case m.Rows.Train > 0:
		return "The nodes have their training rows. Train the mesh."
	case m.Scene.Forecast != nil:
		return "The mesh needs no labels. It trains itself once it has enough readings."
	case len(s.Labels) > 0:
		return "The mesh has labels. Train it, or label more first."
	case some(func(n node) bool { return n.Live != nil && n.Readings > 0 }):
		return "Readings are being recorded. Label what was true and when, then train."
	}
	return "Waiting for readings. Once some have come, label what was true and when, then train."
}
