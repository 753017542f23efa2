package dashboard

import (
	"context"
	"path/filepath"
	"slices"

	"patchwork/dataset"
	"patchwork/internal/fleet"
	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/impact"
	"patchwork/sink/report"
	"patchwork/topology"
)

// mesh is what the page needs of the manifest. A set of slots goes to it as a bitset, in base64.
type mesh struct {
	Version uint64 `json:"version"`
	Name    string `json:"name"`
	Method  string `json:"method"`
	Target  string `json:"target"`
	Numeric bool   `json:"numeric"`
	// Rows counts the test rows, which can be played.
	Rows   int64           `json:"rows"`
	Places []place         `json:"places"`
	Edges  []topology.Edge `json:"edges"`
}

// place is where a member stands, and what it sees.
type place struct {
	Slot    int            `json:"slot"`
	Name    string         `json:"name"`
	At      topology.Point `json:"at"`
	Patch   *dataset.Patch `json:"patch,omitempty"`
	Columns []string       `json:"columns,omitempty"`
}

func describe(dir string, m *manifest.Manifest) mesh {
	dir, _ = filepath.Abs(dir) // at worst the page has no title
	d := mesh{
		Version: m.Version, Name: filepath.Base(dir), Method: m.Method.String(), Target: m.Scene.Target.Name,
		Numeric: m.Scene.Target.Task().Numeric(), Rows: m.Rows.Test, Edges: m.Graph().Edges(),
	}
	for slot := range m.Members().All() {
		p := place{Slot: slot, Name: m.Nodes[slot].Name, At: m.Nodes[slot].At, Patch: m.Nodes[slot].View.Patch}
		for _, column := range m.Nodes[slot].View.Columns {
			p.Columns = append(p.Columns, column.Name)
		}
		d.Places = append(d.Places, p)
	}
	return d
}

// state is all on the page that changes.
type state struct {
	// Version is that of the manifest, and Nodes go with its Places.
	Version uint64         `json:"version"`
	Nodes   []node         `json:"nodes"`
	Islands []topology.Set `json:"islands"`
	// Silence says why no node answers, and Trouble why the playing stopped.
	Silence string `json:"silence,omitempty"`
	Trouble string `json:"trouble,omitempty"`
	// Stale says that the operator's folder is behind the mesh.
	Stale string `json:"stale,omitempty"`
	Story string `json:"story,omitempty"`

	Answers answers `json:"answers"`
	Flight  *track  `json:"flight,omitempty"`
	// NoImpact says why there is no Impact, unless it is only not ready.
	Impact   *impact.Report `json:"impact,omitempty"`
	NoImpact string         `json:"no_impact,omitempty"`

	Collecting bool `json:"collecting"`
	Playing    bool `json:"playing"`
	// Controls is whether this viewer may work the switches.
	Controls bool `json:"controls"`
}

// maxSentLinks is how many links a node may have for the state to carry their measures
// unasked. Those of a dense graph would be most of the state.
const maxSentLinks = 8

// about returns the state for a viewer who has picked the named node.
func (s state) about(name string) state {
	s.Nodes = slices.Clone(s.Nodes)
	for i, n := range s.Nodes {
		if n.Name != name && len(n.LinkMeasures) > maxSentLinks {
			s.Nodes[i].LinkMeasures = nil
		}
	}
	return s
}

// node is a line of a status report, and what the map needs besides.
type node struct {
	report.Node
	Hears topology.Set `json:"hears"`
	// Switch is whether its daemon can be killed, or if Running is false revived, from here.
	Switch  bool `json:"switch"`
	Running bool `json:"running"`
}

func (d *Dashboard) keepSurveying(ctx context.Context, s *sink.Sink) error {
	s.AskLinks = true
	for {
		survey, silence := s.Refresh(ctx, s.Folder.Manifest.Members())
		stale := s.Folder.Stale()
		nodes, islands := describeNodes(survey, fleet.Fleet{Folder: s.Folder}), survey.Graph().Islands(survey.Alive())
		d.change(func(s *state) {
			d.survey = survey
			s.Version = survey.Manifest.Version
			s.Nodes, s.Islands = nodes, islands
			s.Silence, s.Stale = errorText(silence), errorText(stale)
		})
		if err := sink.Pause(ctx, max(period, s.Rest(survey.Reached))); err != nil {
			return err
		}
	}
}

func describeNodes(v sink.Survey, daemons fleet.Fleet) (nodes []node) {
	kits, _ := daemons.Local() // A sink's own kit has none, and so no switches.
	running, status := daemons.Running(), report.NewStatus(v)
	for slot := range v.Manifest.Members().All() {
		line := status.Nodes[len(nodes)]
		line.Neighbours = nil // The names would be most of the state, so the page gets Hears.
		n := node{Node: line, Running: running.Has(slot)}
		canRevive := !n.Alive && v.Manifest.Nodes[slot].Local()
		n.Switch = kits.Has(slot) && (n.Running || canRevive)
		if n.Alive {
			n.Hears = v.Reports[slot].Links
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// keepStudying works out the impact while the page shows it, since that is heavy.
func (d *Dashboard) keepStudying(ctx context.Context, s *sink.Sink) error {
	var study *impact.Study
	return repeat(ctx, period, func() (err error) {
		_, survey := d.snapshot()
		if !d.lately(&d.studied) || survey.Reached.Len() == 0 {
			d.change(func(s *state) { s.Impact, s.NoImpact = nil, s.Silence })
			return nil
		}
		if head := survey.BestHead(); study == nil || head == nil || study.Model() != head.Body {
			survey, err = s.Refresh(ctx, s.Folder.Manifest.Members())
			if err == nil {
				study, err = impact.Fetch(ctx, s, survey)
			}
		}
		var found *impact.Report
		if err == nil {
			found, err = study.Report(ctx, survey)
		}
		d.change(func(s *state) { s.Impact, s.NoImpact = found, errorText(err) })
		if err != nil {
			return sink.Pause(ctx, s.Rest(survey.Reached)) // The next round asks the nodes again.
		}
		return nil
	})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
