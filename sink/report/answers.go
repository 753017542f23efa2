package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"patchwork/internal/prediction"
	"patchwork/manifest"
	"patchwork/sink/collection"
	"patchwork/topology"
)

// alignedRows is how many rows of a table share column widths, and so wait in memory.
const alignedRows = 4096

// Answer is one prediction as it is printed.
type Answer struct {
	prediction.Row

	withNode bool
	withTime bool
	members  int
}

// Cells implements Row.
func (a Answer) Cells(forPeople bool) []string {
	cells := []string{strconv.FormatInt(a.Sample, 10)}
	if a.Undated {
		cells = append(cells, "undated")
	} else if a.withTime {
		cells = append(cells, a.Time)
	}
	if a.withNode && a.Node == "" && forPeople {
		cells = append(cells, "(fused)")
	} else if a.withNode {
		cells = append(cells, a.Node)
	}
	switch {
	case a.Label == nil:
		cells = append(cells, strconv.FormatFloat(float64(*a.Value), 'f', -1, 32))
	case forPeople:
		cells = append(cells, *a.Label, strconv.FormatFloat(float64(*a.Confidence), 'f', 3, 32))
	default:
		cells = append(cells, *a.Label, strconv.FormatFloat(float64(*a.Confidence), 'f', -1, 32))
	}
	if forPeople {
		return append(cells, fmt.Sprintf("%d of %d", len(a.Heard), a.members), a.Model)
	}
	return append(cells, strings.Join(a.Heard, " "), a.Model)
}

// Whose says which answers a report prints for each sample.
type Whose int

// The sink's, each node's own, or the sink's and then each node's.
const (
	Fused Whose = 1 << iota
	Own
	Both = Fused | Own
)

// Answers prints samples.
type Answers struct {
	*Writer
	manifest *manifest.Manifest
	whose    Whose
	members  int
	rows     int
	withTime bool
	times    prediction.Times
	// heard and names remember the last row's, which the next mostly repeats.
	heard topology.Set
	names []string
}

// NewAnswers starts a report of answers.
func NewAnswers(out io.Writer, format string, m *manifest.Manifest, whose Whose) (*Answers, error) {
	header := []string{"sample"}
	withTime := m.Live != nil || m.Scene.Dated
	if withTime {
		header = append(header, "time")
	}
	if whose&Own != 0 {
		header = append(header, "node")
	}
	if !m.Scene.Target.Task().Numeric() {
		header = append(header, "label", "confidence")
	} else {
		header = append(header, "value")
	}
	w, err := NewWriter(out, format, append(header, "heard", "model")...)
	return &Answers{
		Writer: w, manifest: m, whose: whose, members: m.Members().Len(),
		withTime: withTime, times: prediction.NewTimes(m.Scene),
	}, err
}

// Print writes a sample's rows.
func (a *Answers) Print(sample collection.Sample) error {
	if a.whose&Fused != 0 {
		if err := a.print(sample.Sample, "", sample.Fused); err != nil {
			return err
		}
	}
	if a.whose&Own != 0 {
		for _, own := range sample.Own {
			if err := a.print(sample.Sample, a.nodeName(own.Slot), own.Answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// SetManifest names nodes from a later manifest.
func (a *Answers) SetManifest(m *manifest.Manifest) {
	a.manifest, a.members, a.names = m, m.Members().Len(), nil
}

// nodeName allows for a node that another command has learned of and collected from.
func (a *Answers) nodeName(slot int) string {
	if slot >= len(a.manifest.Nodes) {
		return fmt.Sprintf("slot %d", slot)
	}
	return a.manifest.Nodes[slot].Name
}

func (a *Answers) print(sample int64, node string, answer collection.Answer) error {
	if a.names == nil || !answer.Heard.Equal(a.heard) {
		a.heard, a.names = answer.Heard, a.manifest.Names(answer.Heard)
	}
	row := Answer{withNode: a.whose&Own != 0, withTime: a.withTime, members: a.members}
	row.Row = prediction.NewRow(a.manifest.Scene.Target, sample, answer.Guess, answer.Confidence)
	row.Time = a.times.Format(sample)
	row.Node, row.Heard, row.Model = node, a.names, answer.Model.String()
	if err := a.Write(row); err != nil {
		return err
	}
	a.rows++
	if a.rows%alignedRows == 0 {
		return a.Flush()
	}
	return nil
}
