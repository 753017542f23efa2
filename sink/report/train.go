package report

import (
	"context"
	"fmt"

	"patchwork/sink"
	"patchwork/sink/eval"
)

// TrainScore is how a new model did on the validation rows.
type TrainScore struct {
	Skill
	// Previous is the old model's score on the same rows and labels, and Contradicts the share of them at which the
	// two models disagree.
	Previous    *float64 `json:"previous,omitempty"`
	Contradicts *float64 `json:"contradicts,omitempty"`
	// Kept means that training found no better weights than the old model's.
	Kept bool `json:"kept,omitempty"`
}

// ScoreModel returns nil if the model has no validation rows, or if the method keeps no score.
func ScoreModel(ctx context.Context, s *sink.Sink, model sink.TrainedModel) (*TrainScore, error) {
	m := s.Folder.Manifest
	task := m.Scene.Target.Task()
	switch traits := m.Method.Traits(); {
	case traits.OwnRows:
		evaluation, err := eval.Evaluate(ctx, s)
		if err != nil || evaluation.Model != model.Hash {
			return nil, ctx.Err() // The nodes in reach may have no validation rows.
		}
		return &TrainScore{Skill: NewSkill(task, evaluation.Tally.Skill())}, nil
	case !traits.SharedHead:
		return nil, nil
	}
	validation, err := s.Validation(ctx, model)
	if validation == nil {
		return nil, err
	}
	score := &TrainScore{Skill: NewSkill(task, validation.Skill), Kept: validation.Kept}
	if validation.Parent != nil {
		score.Previous, score.Contradicts = &validation.Parent.Score, &validation.Contradicts
	}
	return score, nil
}

// Describe returns the lines that tell the score, and its warnings. The receiver may be nil.
func (t *TrainScore) Describe() string {
	if t == nil {
		return "Validation:   no score, because no row was kept aside or the method keeps none\n"
	}
	text := fmt.Sprintf("Validation:   %s\n", t.Skill)
	switch {
	case t.Kept:
		text += "Old model:    no worse, so its weights stay\n"
	case t.Previous != nil:
		text += fmt.Sprintf("Old model:    %.3f on the same rows\n", *t.Previous)
	}
	return text + t.Warnings()
}

// Warnings returns the lines that warn of a bad model, if any. The receiver may be nil.
func (t *TrainScore) Warnings() (text string) {
	if t != nil && !t.Learned {
		text += "Warning: the model has learned nothing that these rows can show. It cannot be told from a " +
			"constant guess.\nCheck the labels and their zone, and label more of each class or value.\n"
	}
	if t != nil && t.Contradicts != nil && *t.Contradicts > 0.5 {
		text += fmt.Sprintf("Warning: the new model contradicts the old one on %.0f%% of the rows. If the new labels "+
			"are wrong, go back\nwith \"patchwork model list\" and \"patchwork model use\".\n", 100**t.Contradicts)
	}
	return text
}
