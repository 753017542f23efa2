package learner

import "math"

const (
	// A score shows skill if it is skillErrors standard errors above the baseline. More would dismiss models that
	// have few validation rows, and fewer would praise luck.
	skillErrors = 2
	// minSkill is the least gain on the baseline that is worth calling learned, however many rows show it.
	minSkill = 0.02
)

// Skill is a score beside that of a constant guess. For classes it is the balanced accuracy, which is the mean recall
// of the classes that occur. Neither a constant nor a random guess can raise that. For a value it is R².
type Skill struct {
	Rows     int     `cbor:"1,keyasint,omitempty"`
	Score    float64 `cbor:"2,keyasint,omitempty"`
	Baseline float64 `cbor:"3,keyasint,omitempty"`
	// Learned is whether the score is further above the baseline than luck would put it.
	Learned bool `cbor:"4,keyasint,omitempty"`
}

// SkillMetric names the score of a [Skill] for the task.
func (t Task) SkillMetric() Metric {
	if t.Numeric() {
		return t.Metric()
	}
	return Metric{Key: "balanced_accuracy", Name: "balanced accuracy"}
}

// Skill returns the tally's score beside a constant guess's.
func (t Tally) Skill() Skill {
	if t.Samples == 0 {
		return Skill{}
	}
	skill := Skill{Rows: t.Count(), Score: t.R2()}
	// luck is the gain that a useless model may show. For R² that is the square of a chance correlation.
	luck := skillErrors * skillErrors / float64(t.Samples)
	if present := t.Present(); len(present) > 0 {
		chance, variance := 1/float64(len(present)), 0.0
		for _, class := range present {
			skill.Score += chance * t.Recall(class)
			variance += chance * (1 - chance) / float64(t.Support(class))
		}
		skill.Baseline, luck = chance, skillErrors*chance*math.Sqrt(variance)
	}
	skill.Learned = skill.Score-skill.Baseline > max(luck, minSkill)
	return skill
}
