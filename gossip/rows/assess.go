package rows

import (
	"errors"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/silo"
)

// Assessment is a sink's question about one node's rows. The zero value asks how the installed model scores on the
// node's validation rows.
type Assessment struct {
	// Weights are a model to score in place of the installed one.
	Weights learner.Floats `cbor:"1,keyasint,omitempty"`
	// Audition asks instead for the weights that the node reaches alone, from the seed, in one stage of a default run.
	Audition bool `cbor:"2,keyasint,omitempty"`
}

// Assessed answers an Assessment.
type Assessed struct {
	// Model names the installed model. It is zero if the question brought its own weights.
	Model  wire.Hash     `cbor:"1,keyasint"`
	Tally  learner.Tally `cbor:"2,keyasint"`
	Update silo.Update   `cbor:"3,keyasint"`
}

// Answer implements [gossip.Responder]. The question is an [Assessment], and the answer an [Assessed].
func (p *protocol) Answer(asked gossip.Question, reply func([]byte, error)) {
	question, err := wire.Unmarshal[Assessment](asked.Body)
	recipe := p.Recipe // A job must not read the protocol's, which a new manifest replaces.
	var answer Assessed
	done := func() { reply(wire.Marshal(answer), err) }
	switch {
	case err != nil:
		reply(nil, err)
	case !asked.Trusted && (question.Audition || len(question.Weights) > 0):
		reply(nil, errors.New("a read-only sink may score only the installed model: use one that is not read-only"))
	case question.Audition:
		p.mesh.WorkLong(func() { answer.Update, err = p.audition(recipe) }, done)
	case len(question.Weights) == 0 && p.head == nil:
		reply(nil, errors.New("not trained"))
	default:
		if len(question.Weights) == 0 {
			answer.Model, question.Weights = p.head.hash, p.head.Weights
		}
		p.mesh.WorkLong(func() { answer.Tally, err = p.validate(recipe, question.Weights) }, done)
	}
}

func (p *protocol) validate(recipe silo.Recipe, weights []float32) (learner.Tally, error) {
	_, validation, err := p.examples(recipe)
	if err != nil {
		return learner.Tally{}, err
	}
	model, err := silo.NewModel(recipe, weights)
	if err != nil {
		return learner.Tally{}, err
	}
	return model.Tally(validation), nil
}

// audition trains without rehearsal, so that the result shows only what the node's own rows teach.
func (p *protocol) audition(recipe silo.Recipe) (silo.Update, error) {
	trainer, err := p.newTrainer(recipe, nil)
	if err != nil {
		return silo.Update{}, err
	}
	for round := range recipe.Rounds() / silo.Stages {
		trainer.Train(round)
	}
	return silo.Update{Weights: trainer.Weights(), Rows: trainer.Rows()}, nil
}
