package report

import (
	"fmt"
	"math"
	"strings"

	"patchwork/dataset/table"
	"patchwork/internal/plural"
	"patchwork/learner/silo"
	"patchwork/sink/eval"
)

// Eval is a validation score, and how much of the mesh it speaks for.
type Eval struct {
	Model  string `json:"model"`
	Metric string `json:"metric"` // macro_f1 or r2
	Score  Figure `json:"score"`
	// Accuracy is for classes, and MAE for a value.
	Accuracy *Figure  `json:"accuracy,omitempty"`
	MAE      *float64 `json:"mae,omitempty"`

	Scored  []string `json:"scored"`
	Missing []Absent `json:"missing"`
	// Rows were scored, out of the whole mesh's AllRows. Coverage is their share.
	Rows     int      `json:"rows"`
	AllRows  int      `json:"all_rows"`
	Coverage float64  `json:"coverage"`
	Unseen   []string `json:"unseen_classes"`
	// Shapley goes by the names in Scored, if it was asked for.
	Shapley map[string]float64 `json:"shapley,omitempty"`
}

// Figure is a score on the rows that were scored, and where it can lie on all.
type Figure struct {
	Value float64 `json:"value"`
	// Low is null if there is no floor.
	Low  *float64 `json:"low"`
	High float64  `json:"high"`
}

// Absent is a node whose rows went unscored.
type Absent struct {
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Cause string `json:"cause"`
}

// NewEval states an evaluation's coverage. values are Shapley values by slot, or nil.
func NewEval(e eval.Evaluation, values []float64) Eval {
	m, tally := e.Manifest, e.Tally
	r := Eval{
		Model: e.Model.String(), Metric: tally.Task.Metric().Key, Rows: tally.Count(),
		Scored: m.Names(e.Scored), Missing: []Absent{}, Unseen: []string{},
	}
	for slot := range m.Silos().All() {
		node := m.Nodes[slot]
		r.AllRows += int(node.Silo.Held)
		if !e.Scored.Has(slot) {
			r.Missing = append(r.Missing, Absent{node.Name, node.Silo.Held, e.Missing[slot].Error()})
		}
	}
	r.Coverage = float64(r.Rows) / float64(r.AllRows)
	r.Score = newFigure(tally.Score(), silo.ScoreRange(tally, r.AllRows-r.Rows, m.Pool.Variation))
	if !tally.Task.Numeric() {
		r.Accuracy = new(newFigure(tally.Accuracy(), silo.AccuracyRange(tally, r.AllRows-r.Rows)))
	} else {
		r.MAE = new(tally.MAE())
	}
	for _, class := range silo.Unseen(tally) {
		r.Unseen = append(r.Unseen, m.Scene.Target.Classes[class])
	}
	if values != nil {
		r.Shapley = map[string]float64{}
		for slot := range e.Scored.All() {
			r.Shapley[m.Nodes[slot].Name] = values[slot]
		}
	}
	return r
}

func newFigure(value float64, within silo.Range) Figure {
	if math.IsInf(within.Low, 0) {
		return Figure{Value: value, High: within.High}
	}
	return Figure{value, &within.Low, within.High}
}

func (f Figure) within() string {
	if f.Low == nil {
		return fmt.Sprintf("at most %.3f, with no floor", f.High)
	}
	return fmt.Sprintf("between %.3f and %.3f", *f.Low, f.High)
}

// String never gives the score without its coverage.
func (r Eval) String() string {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(fmt.Sprintf(format, args...) + "\n") }
	coverage := fmt.Sprintf("on %d of the %d validation rows (%.0f%%), from %d of %s",
		r.Rows, r.AllRows, math.Floor(100*r.Coverage), len(r.Scored),
		plural.Of(len(r.Scored)+len(r.Missing), "node"))
	whole := "R² is " + r.Score.within()
	if r.Accuracy != nil {
		line("Macro-F1 %.3f and accuracy %.3f %s.", r.Score.Value, r.Accuracy.Value, coverage)
		whole = fmt.Sprintf("macro-F1 is %s, and accuracy %s", r.Score.within(), r.Accuracy.within())
	} else {
		line("R² %.3f and mean absolute error %.4g %s.", r.Score.Value, *r.MAE, coverage)
	}
	for _, node := range r.Missing {
		line("Missing: %s, with %s (%s).",
			table.Printable(node.Name), plural.Of(node.Rows, "row"), table.Printable(node.Cause))
	}
	if len(r.Unseen) > 0 {
		line("Classes that no scored row has: %s.", table.Printable(strings.Join(r.Unseen, ", ")))
	}
	if r.Rows < r.AllRows {
		line("On the whole mesh %s.", whole)
	} else {
		line("Nobody is missing, so that is the whole mesh's score.")
	}
	if r.Shapley != nil {
		line("\nShapley values for a first stage of training, among the nodes scored and on their rows:")
		for _, name := range r.Scored {
			line("  %s  %+.4f", table.Printable(name), r.Shapley[name])
		}
	}
	return text.String()
}
