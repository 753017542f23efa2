package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"patchwork/gossip/wire"
	"patchwork/sink"
)

// Node is one node's line of a status report.
type Node struct {
	Name string `json:"name"`
	// Reachable means that it answered this very call, and Alive that it did or
	// that a node which did is in touch with it. Error is why it did not answer.
	Reachable bool   `json:"reachable"`
	Alive     bool   `json:"alive"`
	Error     string `json:"error,omitempty"`

	Trained bool   `json:"trained"`
	Model   string `json:"model,omitempty"`
	Run     uint64 `json:"run,omitempty"`
	// Phase and Done say how far its training has come, if it is reachable.
	Phase wire.Phase `json:"phase,omitempty"`
	Done  float64    `json:"done,omitempty"`

	// Neighbours are those that it hears, of the Links that the manifest gives it.
	Neighbours []string       `json:"neighbours"`
	Links      int            `json:"links"`
	BytesSent  int64          `json:"bytes_sent"`
	StoreBytes int64          `json:"store_bytes"`
	Manifest   uint64         `json:"manifest,omitempty"`
	Warnings   []wire.Warning `json:"warnings"`
	// Live is nil unless the mesh takes live readings.
	*Live
}

// Status is the state of a mesh.
type Status struct {
	Nodes []Node `json:"nodes"`
}

// Header goes with the cells of the nodes.
func (s Status) Header() []string {
	header := []string{"node", "state", "model", "neighbours", "sent", "store"}
	if len(s.Nodes) > 0 && s.Nodes[0].Live != nil {
		header = append(header, liveHeader...)
	}
	return append(header, "warnings")
}

// NewStatus describes each member.
func NewStatus(v sink.Survey) Status {
	var status Status
	graph := v.Manifest.Graph()
	for slot := range v.Manifest.Members().All() {
		node := Node{Name: v.Manifest.Nodes[slot].Name, Links: len(graph[slot]), Neighbours: []string{}, Warnings: []wire.Warning{}}
		if err := v.Errors[slot]; err != nil {
			node.Error = err.Error()
		}
		if report := v.Reports[slot]; report != nil {
			node.Alive, node.Neighbours, node.Run = true, v.Manifest.Names(report.Links), report.Run
			if node.Trained = report.Model != (wire.Hash{}); node.Trained {
				node.Model = report.Model.String()
			}
			node.BytesSent, node.StoreBytes, node.Manifest = report.Health.BytesSent, report.Health.StoreBytes, report.Health.Manifest
			node.Warnings = append(node.Warnings, report.Health.Warnings...)
		}
		if v.Manifest.Live != nil {
			node.Live = newLive(v.Reports[slot])
		}
		if node.Reachable = v.Reached.Has(slot); node.Reachable {
			progress := v.Status[slot].Node.Progress
			node.Phase, node.Done = progress.Phase, progress.Done
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// State is a word or two for how the node is.
func (n Node) State() string {
	switch {
	case !n.Alive:
		return "down"
	case !n.Reachable:
		return "out of reach"
	case n.Phase != wire.Idle:
		return string(n.Phase)
	}
	return "up"
}

// Cells implements Row.
func (n Node) Cells(forPeople bool) []string {
	if !n.Alive {
		return append([]string{n.Name, n.State(), "", "", "", "", ""}, make([]string, len(n.cells(forPeople)))...)
	}
	codes := make([]string, len(n.Warnings))
	for i, warning := range n.Warnings {
		codes[i] = warning.Code
	}
	cells := []string{n.Name, n.State(), n.Model, strings.Join(n.Neighbours, " "), strconv.FormatInt(n.BytesSent, 10), strconv.FormatInt(n.StoreBytes, 10)}
	if forPeople {
		cells = []string{n.Name, n.State(), cmp.Or(n.Model, "not trained"), fmt.Sprintf("%d of %d", len(n.Neighbours), n.Links), Size(n.BytesSent), Size(n.StoreBytes)}
	}
	return append(append(cells, n.cells(forPeople)...), strings.Join(codes, " "))
}

// Size spells a count of bytes for people.
func Size(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
