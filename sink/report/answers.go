package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"patchwork/internal/prediction"
	"patchwork/learner/forecast"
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
	number := func(v *float32) string {
		if v == nil {
			return ""
		}
		return strconv.FormatFloat(float64(*v), 'f', -1, 32)
	}
	switch {
	case a.Ahead != nil:
		suspect := ""
		if a.Suspect {
			suspect = "true"
		}
		cells = append(cells, a.Column, strconv.FormatFloat(*a.Ahead, 'f', -1, 64),
			number(a.Value), number(a.Low), number(a.High), number(a.Reading), suspect)
	case a.Label == nil:
		cells = append(cells, number(a.Value))
	case forPeople:
		cells = append(cells, *a.Label, strconv.FormatFloat(float64(*a.Confidence), 'f', 3, 32))
	default:
		cells = append(cells, *a.Label, strconv.FormatFloat(float64(*a.Confidence), 'f', -1, 32))
	}
	if forPeople {
		cells = append(cells, fmt.Sprintf("%d of %d", len(a.Heard), a.members), a.Model)
	} else {
		cells = append(cells, strings.Join(a.Heard, " "), a.Model)
	}
	if a.Ahead == nil && a.Label == nil {
		cells = append(cells, number(a.Low), number(a.High))
	}
	return cells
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
	// task is nil unless the mesh predicts its own sensors.
	task     *forecast.Task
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
	switch {
	case m.Scene.Forecast != nil:
		header = append(header, "column", "ahead", "value", "low", "high", "reading", "suspect", "heard", "model")
	case m.Scene.Target.Task().Numeric(): // The interval comes last, for programs that count columns.
		header = append(header, "value", "heard", "model", "low", "high")
	default:
		header = append(header, "label", "confidence", "heard", "model")
	}
	w, err := NewWriter(out, format, header...)
	return &Answers{
		Writer: w, manifest: m, whose: whose, members: m.Members().Len(),
		withTime: withTime, times: prediction.NewTimes(m.Scene), task: m.ForecastTask(),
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
	a.task = m.ForecastTask()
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
	if a.task == nil {
		row.SetBounds(answer.Bounds)
		return a.write(row)
	}
	for _, estimate := range row.Estimates(a.manifest, a.task, answer.Estimates) {
		row.Row = estimate
		if err := a.write(row); err != nil {
			return err
		}
	}
	return nil
}

func (a *Answers) write(row Answer) error {
	if err := a.Write(row); err != nil {
		return err
	}
	a.rows++
	if a.rows%alignedRows == 0 {
		return a.Flush()
	}
	return nil
}
