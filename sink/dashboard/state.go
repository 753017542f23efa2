package dashboard

import (
	"context"
	"slices"
	"time"

	"patchwork/gossip/wire"
	"patchwork/internal/fleet"
	"patchwork/internal/option"
	"patchwork/sink"
	"patchwork/sink/impact"
	"patchwork/sink/report"
	"patchwork/topology"
)

// state is all on the page that changes.
type state struct {
	// Manifest names the manifest in force, and Nodes go with its Places.
	Manifest string         `json:"manifest"`
	Nodes    []node         `json:"nodes"`
	Islands  []topology.Set `json:"islands"`
	// Now is the mesh's time.
	Now moment `json:"now"`

	// silence says why no node answers, stale that the operator's folder is behind the mesh, and
	// unplayed why the last rows were not played. Each lasts only as long as its cause.
	silence, stale, unplayed error
	// Alerts are all the present troubles, and Advice is the next step for a mesh with no answers yet.
	Alerts []string `json:"alerts"`
	Advice string   `json:"advice,omitempty"`
	Story  string   `json:"story,omitempty"`

	Answers answers `json:"answers"`
	// Sensor is the chart of the sensor that the viewer has picked.
	Sensor *sensorChart `json:"sensor,omitempty"`
	Flight *track       `json:"flight,omitempty"`
	// NoImpact says why there is no Impact, unless it is only not ready.
	Impact   *impact.Report `json:"impact,omitempty"`
	NoImpact string         `json:"no_impact,omitempty"`

	// Labels are the latest that the mesh holds, newest first.
	Labels []label `json:"labels"`
	// Training is whether a run that the page ordered goes on, and Taught how the last label or run ended.
	Training bool   `json:"training"`
	Taught   string `json:"taught,omitempty"`

	// Pass counts how often the playing has gone back to the first test row.
	Pass       int  `json:"pass"`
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
	slot  int
	Hears topology.Set `json:"hears"`
	// Silent is whether its daemon is alive and its sensor sends nothing.
	Silent bool `json:"silent"`
	// Switch is whether its daemon can be killed, or if Running is false revived, from here.
	Switch  bool `json:"switch"`
	Running bool `json:"running"`
}

func (d *Dashboard) keepSurveying(ctx context.Context, s *sink.Sink) error {
	s.AskLinks = true
	for {
		survey, silence := s.Refresh(ctx, s.Folder.Manifest.Members())
		stale, held := s.Folder.Stale(), s.Collection
		nodes := withSwitches(describeNodes(survey), fleet.Fleet{Folder: s.Folder})
		d.change(func(s *state) {
			d.survey, d.collection = survey, held
			s.Manifest, s.Now = survey.Manifest.ID(), momentOf(meshTime(survey), survey.Manifest)
			s.Nodes, s.Islands = nodes, survey.Graph().Islands(survey.Alive())
			s.silence, s.stale = silence, stale
			s.markSilent(survey.Manifest)
		})
		if err := sink.Pause(ctx, max(period, s.Rest(survey.Reached))); err != nil {
			return err
		}
	}
}

// meshTime returns the time by which a live mesh goes, or this machine's if no node tells it.
func meshTime(v sink.Survey) int64 {
	for slot := range v.Reached.All() {
		if now := v.Reports[slot].Health.Time; now != 0 {
			return now
		}
	}
	return time.Now().UnixMilli()
}

func describeNodes(v sink.Survey) (nodes []node) {
	status := report.NewStatus(v)
	for slot := range v.Manifest.Members().All() {
		n := node{Node: status.Nodes[len(nodes)], slot: slot}
		n.Neighbours = nil // The names would be most of the state, so the page gets Hears.
		if n.Alive {
			n.Hears = v.Reports[slot].Links
		}
		// A node stays starved until the next run, even once labels have come. The advice says which it lacks.
		if n.Phase == wire.Starved {
			n.Phase, n.State = wire.Idle, "up"
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// withSwitches returns the nodes with their switches as the daemons' processes are now.
func withSwitches(nodes []node, daemons fleet.Fleet) []node {
	kits, _ := daemons.Local() // A sink's own kit has none, and so no switches.
	running := daemons.Running()
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		canRevive := !n.Alive && kits.Has(n.slot) && daemons.Folder.Manifest.Nodes[n.slot].Local()
		nodes[i].Running = running.Has(n.slot)
		nodes[i].Switch = nodes[i].Running || canRevive
	}
	return nodes
}

// keepStudying works out the impact while the page shows it, since that is heavy.
func (d *Dashboard) keepStudying(ctx context.Context, s *sink.Sink) error {
	var study *impact.Study
	return repeat(ctx, period, func() (err error) {
		_, survey := d.snapshot()
		if !d.lately(&d.studied) || survey.Reached.Len() == 0 {
			d.change(func(s *state) { s.Impact, s.NoImpact = nil, d.explain(s.silence) })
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
		d.change(func(s *state) { s.Impact, s.NoImpact = found, d.explain(err) })
		if err != nil {
			return sink.Pause(ctx, s.Rest(survey.Reached)) // The next round asks the nodes again.
		}
		return nil
	})
}

// explain returns an error's text for the page, and "" for none.
func (d *Dashboard) explain(err error) string {
	if err == nil {
		return ""
	}
	return option.WithFolder(err.Error(), d.folder.Dir)
}
