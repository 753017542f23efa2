package relay

import (
	"math"
	"slices"

	"patchwork/gossip/run"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

// Validation is how a head did on the held rows, with every node heard.
type Validation struct {
	Skill learner.Skill `cbor:"1,keyasint"`
	// Parent is how the head that was installed before did on the same rows and labels, if it could read any.
	Parent *learner.Skill `cbor:"2,keyasint,omitempty"`
	// Contradicts is the share of the rows at which the two heads disagree. For a value, that is where they lie on
	// opposite sides of the mean.
	Contradicts float64 `cbor:"3,keyasint,omitempty"`
	// Kept means that the new weights were no better, so the head has its parent's.
	Kept bool `cbor:"4,keyasint,omitempty"`
}

// finish validates the head that a run has settled on, and makes it an item.
func (h *headRun) finish(header Header, head *learner.Head, kept bool) (*run.Result, error) {
	held, _ := h.corpus.holdout(h.recipe.Task)
	guesses, skill, err := held.score(h.recipe.Task, head, header.Encoders)
	if err != nil {
		return nil, err
	}
	if skill.Rows > 0 {
		header.Validation = &Validation{Skill: skill, Kept: kept}
	}
	if skill.Rows > 0 && h.parent != nil {
		encoders := make([]wire.EncoderID, len(h.tables))
		copy(encoders, h.parent.Encoders)
		parent := h.parent.Head.Widen(len(encoders), func(int) bool { return true })
		before, parentSkill, err := held.score(h.recipe.Task, parent, encoders)
		if err != nil {
			return nil, err
		}
		if parentSkill.Rows > 0 {
			header.Validation.Parent = &parentSkill
			header.Validation.Contradicts = held.disagreement(h.recipe.Task, guesses, before)
		}
	}
	result := marshalModel(header, head)
	result.Entry.Rollback = h.rollback
	return result, nil
}

// score runs a head on the corpus. Its guess is NaN at a row of which it can read no latent.
func (c *corpus) score(
	task learner.Task, head *learner.Head, encoders []wire.EncoderID,
) ([]float32, learner.Skill, error) {
	latents, err := c.latents(encoders)
	if err != nil {
		return nil, learner.Skill{}, err
	}
	predictions, width := head.Predict(latents), head.Task().Outputs()
	guesses := slices.Repeat([]float32{float32(math.NaN())}, len(c.samples))
	tally := learner.NewTally(task)
	for row, truth := range c.targets {
		for slot := range encoders {
			if head.Reads(slot) && latents.Has(row, slot) {
				guesses[row], _ = task.Decide(predictions[row*width:][:width])
				break
			}
		}
		tally.Add(truth, guesses[row])
	}
	return guesses, tally.Skill(), nil
}

// disagreement returns the share of the rows that two heads have both answered at which they contradict each other.
func (c *corpus) disagreement(task learner.Task, ours, theirs []float32) float64 {
	mean, both, differing := task.Baseline(c.targets), 0, 0
	for row, our := range ours {
		their := theirs[row]
		if math.IsNaN(float64(our + their)) {
			continue
		}
		both++
		differs := our != their
		if task.Numeric() {
			differs = (our > mean) != (their > mean)
		}
		if differs {
			differing++
		}
	}
	return float64(differing) / float64(max(both, 1))
}
