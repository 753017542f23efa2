package learner

import (
	"math/rand/v2"
	"testing"
)

func TestGuessingShowsNoSkill(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, task := range []Task{{Classes: 2}, {}} {
		constant, random, good := NewTally(task), NewTally(task), NewTally(task)
		for row := range 400 {
			truth := float32(min(1, row%10)) // Nine rows in ten are alike.
			constant.Add(truth, 1)
			random.Add(truth, float32(rng.IntN(2)))
			good.Add(truth, truth)
		}
		if constant.Skill().Learned || random.Skill().Learned || !good.Skill().Learned || good.Skill().Score != 1 {
			t.Errorf("%+v: constant %+v, random %+v, good %+v", task, constant.Skill(), random.Skill(), good.Skill())
		}
	}
}
