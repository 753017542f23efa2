package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"patchwork/gossip/wire"
	"patchwork/p2p"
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
	// State is a word or two for how it is.
	State string `json:"state"`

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
	// LinkMeasures has its side of each link, if it is reachable.
	LinkMeasures []Link `json:"link_measures,omitempty"`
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
	// A node cannot tell that it has a clone, or that it speaks another version. Its neighbours can.
	troubles := map[int]string{}
	for slot := range v.Reached.All() {
		for _, link := range v.Status[slot].Node.Links {
			troubles[link.Slot] = cmp.Or(troubles[link.Slot], link.Trouble)
		}
	}
	var status Status
	graph := v.Manifest.Graph()
	for slot := range v.Manifest.Members().All() {
		node := newNode(v, slot)
		node.Links = len(graph[slot])
		trouble := troubles[slot]
		if errors.Is(v.Errors[slot], p2p.ErrVersion) {
			trouble = wire.WarnVersion
		}
		node.warn(trouble)
		hasWitness := slices.ContainsFunc(graph[slot], func(neighbour int) bool { return v.Reports[neighbour] != nil })
		switch {
		case node.Reachable:
			node.State = cmp.Or(string(node.Phase), stateUp)
		case trouble == wire.WarnVersion:
			node.State = stateOtherVersion
		case errors.Is(v.Errors[slot], p2p.ErrWrongKey):
			node.State = stateWrongKey
		case errors.Is(v.Errors[slot], p2p.ErrRefused):
			node.State = "refuses this sink"
		case node.Alive:
			node.State = "out of reach"
		case hasWitness || errors.Is(v.Errors[slot], syscall.ECONNREFUSED):
			node.State = stateDown
		default:
			node.State = "no answer" // It may be well, since nobody who could hear it has been reached.
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// newNode describes a node by what it has said of itself.
func newNode(v sink.Survey, slot int) Node {
	m, report := v.Manifest, v.Reports[slot]
	node := Node{
		Name: m.Nodes[slot].Name, Reachable: v.Reached.Has(slot), Alive: report != nil,
		Neighbours: []string{}, Warnings: []wire.Warning{},
	}
	if err := v.Errors[slot]; err != nil {
		node.Error = err.Error()
	}
	if m.Live != nil {
		node.Live = newLive(report)
	}
	if !node.Alive {
		return node
	}
	node.Neighbours = m.Names(report.Links)
	node.Trained = report.Model != wire.Hash{}
	if node.Trained {
		node.Model, node.Run = report.Model.String(), report.Run
	}
	node.BytesSent, node.StoreBytes = report.Health.BytesSent, report.Health.StoreBytes
	node.Manifest = report.Health.Manifest
	node.Warnings = append(node.Warnings, report.Health.Warnings...)
	if node.Reachable {
		status := v.Status[slot].Node
		node.Phase, node.Done = status.Progress.Phase, status.Progress.Done
		node.LinkMeasures = newLinks(m, slot, status)
	}
	return node
}

// troubleCauses explains, by its code, each trouble that others can see in a node.
var troubleCauses = map[string]string{
	wire.WarnClone:   "two devices use its key, as after a card is copied: stop one, or give it a kit of its own",
	wire.WarnVersion: "it speaks another version of the protocol: run the same release on every node and sink",
}

func (n *Node) warn(code string) {
	if cause, known := troubleCauses[code]; known {
		n.Warnings = append(n.Warnings, wire.Warning{Code: code, Cause: cause})
	}
}

// Cells implements Row.
func (n Node) Cells(forPeople bool) []string {
	cells := []string{n.Model, strings.Join(n.Neighbours, " "), fmt.Sprint(n.BytesSent), fmt.Sprint(n.StoreBytes)}
	if forPeople {
		neighbours := fmt.Sprintf("%d of %d", len(n.Neighbours), n.Links)
		cells = []string{cmp.Or(n.Model, "not trained"), neighbours, Size(n.BytesSent), Size(n.StoreBytes)}
	}
	cells = append(cells, n.cells(forPeople)...)
	if !n.Alive {
		clear(cells)
	}
	codes := make([]string, len(n.Warnings))
	for i, warning := range n.Warnings {
		codes[i] = warning.Code
	}
	return slices.Concat([]string{n.Name, n.State}, cells, []string{strings.Join(slices.Compact(codes), " ")})
}

// Size spells a count of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes < 1e6:
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	case bytes < 1e9:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}
