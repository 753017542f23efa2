// Package impact says what each node of a relay mesh is worth, and so which dead
// one to repair first. It runs the mesh's head on validation rows with nodes left
// out. It never sees a test row, and changes nothing in the mesh.
package impact

import (
	"context"
	"errors"
	"math"
	"slices"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/shapley"
	"patchwork/topology"
)

const (
	// shapleyPasses is about how often the head runs over all rows for the Shapley
	// values. It trades their noise against time.
	shapleyPasses = 256
	// chunkRows is how many rows share sampled orders. A score is a mean over rows, so
	// giving each chunk its own orders samples many more of them for the same work.
	chunkRows = 64
	// maxScores caps the scores that a study remembers.
	maxScores = 1 << 14
)

// Study is a head and its validation rows. It is not safe for concurrent use.
type Study struct {
	model   *relay.Model
	latents learner.Latents
	targets []float32
	// starts has the rows that begin an episode.
	starts topology.Set
	// blind is the best guess with nobody heard, and missScale the mean miss that scores 0.
	blind     float32
	missScale float64

	scores map[string]float64
	// values are the Shapley values of players.
	players topology.Set
	values  []float64
}

func newStudy(model *relay.Model, holdout *wire.Holdout) (*Study, error) {
	head := model.Head
	s := &Study{model: model, targets: holdout.Targets, starts: holdout.Starts, scores: map[string]float64{}}
	s.latents = learner.Latents{Slots: head.Slots(), Width: head.Latent(), Data: holdout.Latents}
	if len(s.targets) == 0 {
		return nil, errors.New("the mesh has too few labelled readings to keep any for validation: " +
			"label more, and train again")
	}
	task := head.Task()
	misfit := func(target float32) bool { return math.IsNaN(float64(target)) || !task.Admits(target) }
	if len(s.targets) > relay.MaxHoldout || len(s.latents.Data) != len(s.targets)*head.Slots()*head.Latent() ||
		slices.ContainsFunc(s.targets, misfit) {
		return nil, errors.New("the node's validation rows do not fit its head")
	}
	truths := learner.NewTally(task)
	for _, truth := range s.targets {
		truths.Add(truth, truth)
	}
	s.blind, s.missScale = task.Baseline(s.targets), truths.MissScale()
	if s.missScale == 0 {
		return nil, errors.New("all validation rows have the same value, so no node can add anything: " +
			"label more, and train again")
	}
	return s, nil
}

// Model returns the hash of the head under study.
func (s *Study) Model() wire.Hash { return s.model.Hash }

// score returns the accuracy, or R², of answers from the given nodes.
func (s *Study) score(heard topology.Set) float64 {
	key := heard.String()
	score, known := s.scores[key]
	if !known {
		if len(s.scores) == maxScores {
			clear(s.scores)
		}
		score = s.share(heard, 0, len(s.targets))
		s.scores[key] = score
	}
	return score
}

// share returns the part of that score that the rows from..to earn.
func (s *Study) share(heard topology.Set, from, to int) (sum float64) {
	for _, score := range s.rowScores(heard, from, to) {
		sum += score
	}
	return sum / float64(len(s.targets))
}

// rowScores returns a score for each of the rows from..to. Their mean over all rows is the accuracy, or R².
func (s *Study) rowScores(heard topology.Set, from, to int) []float64 {
	masked := learner.NewLatents(to-from, s.latents.Slots, s.latents.Width)
	answered := make([]bool, to-from)
	for slot := range heard.Intersect(s.model.Covers()).All() {
		for row := range answered {
			masked.Put(row, slot, s.latents.At(from+row, slot))
			answered[row] = answered[row] || masked.Has(row, slot)
		}
	}
	task, predictions, scores := s.model.Head.Task(), s.model.Head.Predict(masked), make([]float64, to-from)
	for row, truth := range s.targets[from:to] {
		guess, _ := task.Decide(predictions[row*task.Outputs():][:task.Outputs()])
		if !answered[row] {
			guess = s.blind
		}
		scores[row] = 1 - task.Miss(truth, guess)/s.missScale
	}
	return scores
}

// shapley returns the players' values, by slot. They add up to what all of them
// score above a blind guess.
func (s *Study) shapley(ctx context.Context, players topology.Set) ([]float64, error) {
	if s.values != nil && s.players.Equal(players) {
		return s.values, nil
	}
	values := make([]float64, topology.MaxNodes)
	for from := 0; from < len(s.targets); from += chunkRows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		worth := func(heard topology.Set) float64 { return s.share(heard, from, min(from+chunkRows, len(s.targets))) }
		for slot, value := range shapley.Values(players, shapleyPasses/players.Len(), uint64(from), worth) {
			values[slot] += value
		}
	}
	s.players, s.values = players, values
	return values, nil
}
