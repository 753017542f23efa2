package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"patchwork/internal/plural"
	"patchwork/learner"
	"patchwork/sink/eval"
)

// Skill is a score beside that of a constant guess, as it is printed.
type Skill struct {
	Metric   string  `json:"metric"`
	Rows     int     `json:"rows"`
	Score    float64 `json:"score"`
	Baseline float64 `json:"baseline"`
	// Learned is false if the score cannot be told from the constant guess's.
	Learned bool `json:"learned"`

	name string
}

// NewSkill returns a skill at a task.
func NewSkill(task learner.Task, s learner.Skill) Skill {
	metric := task.SkillMetric()
	return Skill{
		Metric: metric.Key, Rows: s.Rows, Score: s.Score, Baseline: s.Baseline, Learned: s.Learned, name: metric.Name,
	}
}

func (s Skill) String() string {
	return fmt.Sprintf("%s %.3f on %s, where a constant guess gets %.3f",
		s.name, s.Score, plural.Of(s.Rows, "row"), s.Baseline)
}

// Field is the score of the answers that were given before their labels came.
type Field struct {
	Skill
	// Accuracy and MacroF1 are for classes, and MAE for a value.
	Accuracy *float64 `json:"accuracy,omitempty"`
	MacroF1  *float64 `json:"macro_f1,omitempty"`
	MAE      *float64 `json:"mae,omitempty"`
	// LeftOut counts the labelled answers whose model had been trained on them.
	LeftOut int           `json:"left_out"`
	Classes []FieldClass  `json:"classes,omitempty"`
	Periods []FieldPeriod `json:"periods,omitempty"`
}

// FieldClass is how the answers did on one class.
type FieldClass struct {
	Class string `json:"class"`
	// Rows were labelled with the class, Answered were answered with it, and Right were both.
	Rows     int64 `json:"rows"`
	Answered int64 `json:"answered"`
	Right    int64 `json:"right"`
}

// FieldPeriod is how the answers did from a time until the next period.
type FieldPeriod struct {
	From  string  `json:"from"`
	Rows  int     `json:"rows"`
	Score float64 `json:"score"`
	// MAE is for a value. It is the better guide in a period in which the value hardly varies.
	MAE *float64 `json:"mae,omitempty"`
}

// NewField returns the report of a field score.
func NewField(f eval.Field) Field {
	t := f.Tally
	r := Field{Skill: NewSkill(t.Task, t.Skill()), LeftOut: f.Learned, MAE: meanError(t)}
	if !t.Task.Numeric() {
		r.Accuracy, r.MacroF1 = new(t.Accuracy()), new(t.MacroF1())
	}
	for class, name := range f.Manifest.Scene.Target.Classes {
		row := FieldClass{Class: name, Rows: t.Support(class), Right: t.Confusion[class*t.Task.Classes+class]}
		for truth := range t.Task.Classes {
			row.Answered += t.Confusion[truth*t.Task.Classes+class]
		}
		r.Classes = append(r.Classes, row)
	}
	for _, p := range f.Periods {
		r.Periods = append(r.Periods, FieldPeriod{
			From: p.Start.Format(time.RFC3339), Rows: p.Tally.Count(), Score: p.Tally.Skill().Score,
			MAE: meanError(p.Tally),
		})
	}
	return r
}

func meanError(t learner.Tally) *float64 {
	if !t.Task.Numeric() {
		return nil
	}
	return new(t.MAE())
}

// Cells implements Row.
func (c FieldClass) Cells(bool) []string {
	share := func(of int64) string {
		if of == 0 {
			return "-"
		}
		return fmt.Sprintf("%.3f", float64(c.Right)/float64(of))
	}
	return []string{c.Class, strconv.FormatInt(c.Rows, 10), share(c.Rows), share(c.Answered)}
}

// Cells implements Row.
func (p FieldPeriod) Cells(bool) []string {
	cells := []string{p.From, strconv.Itoa(p.Rows), fmt.Sprintf("%.3f", p.Score)}
	if p.MAE != nil {
		cells = append(cells, fmt.Sprintf("%.4g", *p.MAE))
	}
	return cells
}

// String gives the score, and then tables by class and by period.
func (f Field) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Answers that came before their labels: %s.\n", f.Skill)
	if f.LeftOut > 0 {
		fmt.Fprintf(&text, "Left out: %s whose model had learned from that sample.\n", plural.Of(f.LeftOut, "answer"))
	}
	header := []string{"from", "rows", "score"}
	// A builder takes every write, so printing cannot fail.
	if f.MAE != nil {
		header = append(header, "mae")
		fmt.Fprintf(&text, "The mean absolute error is %.4g.\n", *f.MAE)
	} else {
		text.WriteString("\n")
		_ = Print(&text, Table, []string{"class", "rows", "recall", "precision"}, f.Classes)
	}
	if len(f.Periods) > 0 {
		text.WriteString("\n")
		_ = Print(&text, Table, header, f.Periods)
	}
	return text.String()
}
