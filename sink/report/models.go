package report

import (
	"fmt"
	"strconv"
	"strings"

	"patchwork/sink"
)

// ModelHeader goes with the cells of a [Model].
var ModelHeader = []string{"model", "run", "score", "baseline", "rows", "reads", "in_use"}

// Model is one line of a list of models.
type Model struct {
	Model string `json:"model"`
	Run   uint64 `json:"run"`
	// Score and Baseline are from the model's own run, on Rows validation rows. They are null if it had none.
	Metric   string   `json:"metric"`
	Score    *float64 `json:"score"`
	Baseline *float64 `json:"baseline"`
	Rows     int      `json:"rows"`
	Reads    []string `json:"reads"`
	InUse    bool     `json:"in_use"`
	UsedBy   []string `json:"used_by"`
}

// NewModels returns a line for each model that is worth showing.
func NewModels(h sink.History) []Model {
	m, lines := h.Survey.Manifest, []Model{}
	for _, model := range h.Listed() {
		line := Model{
			Model: model.Model.String(), Run: model.Run, Metric: m.Scene.Target.Task().SkillMetric().Key,
			Reads: m.Names(model.Covers), InUse: model.Users.Len() > 0, UsedBy: m.Names(model.Users),
		}
		if v := model.Validation; v != nil {
			line.Score, line.Baseline, line.Rows = &v.Skill.Score, &v.Skill.Baseline, v.Skill.Rows
		}
		lines = append(lines, line)
	}
	return lines
}

// Cells implements Row.
func (m Model) Cells(forPeople bool) []string {
	score := func(value *float64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf("%.3f", *value)
	}
	reads, users := strings.Join(m.Reads, " "), strings.Join(m.UsedBy, " ")
	if forPeople {
		reads = strconv.Itoa(len(m.Reads))
	}
	if forPeople && m.InUse {
		users = fmt.Sprintf("on %d", len(m.UsedBy))
	}
	run := strconv.FormatUint(m.Run, 10)
	return []string{m.Model, run, score(m.Score), score(m.Baseline), strconv.Itoa(m.Rows), reads, users}
}
