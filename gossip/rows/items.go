package rows

import (
	"fmt"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// itemFormat is the version of the bodies of heads and profiles.
const itemFormat = 1

// head is a finished model, and the body of its item.
type head struct {
	Format int    `cbor:"1,keyasint"`
	Run    uint64 `cbor:"2,keyasint"`
	// Covers has the nodes that the model has ever learned from, and Trainers those that took part in its last round.
	Covers   topology.Set `cbor:"3,keyasint"`
	Trainers topology.Set `cbor:"4,keyasint"`
	// Kept means that these are the weights of the model before, because the run's own result was set aside.
	Kept    bool           `cbor:"5,keyasint,omitempty"`
	Weights learner.Floats `cbor:"6,keyasint"`
	// Work sums the rows of all the run's rounds that went into the weights.
	Work float64 `cbor:"7,keyasint"`

	hash wire.Hash
	// model is used only by short jobs, which run one at a time.
	model *silo.Model
	// reach is how far a value's interval ends below and above it. It is nil until the first answer has measured it.
	reach []float32
}

func decodeHead(recipe silo.Recipe, body []byte) (*head, error) {
	h, err := wire.Unmarshal[head](body)
	if err != nil || h.Format != itemFormat || len(h.Weights) == 0 {
		return nil, fmt.Errorf("the head is not a whole model in format %d", itemFormat)
	}
	h.model, err = silo.NewModel(recipe, h.Weights)
	if err != nil {
		return nil, err
	}
	h.hash, h.Weights = wire.HashOf(body), h.model.Weights()
	return &h, nil
}

// entry describes the head to the catalogue. Its loss falls as its work grows, so among heads of one run the one with
// the most work wins. Validation scores cannot rank them: each is from other rows, and a model that has forgotten one
// node scores better on the rest.
func (h *head) entry() wire.Entry {
	return wire.Entry{Kind: wire.KindHead, Version: h.Run, Run: h.Run, Covers: h.Covers, Loss: 1 / (1 + h.Work)}
}

// check returns an error unless the head is the one that an entry describes.
func (h *head) check(entry *wire.Entry, slots int) error {
	own := h.entry()
	sameRun := own.Version == entry.Version && own.Run == entry.Run
	if !sameRun || !own.Covers.Equal(entry.Covers) || own.Loss != entry.Loss || len(h.Trainers) > slots {
		return fmt.Errorf("head %s is not what its entry promised", h.hash)
	}
	return nil
}

// answer predicts the rows of a span that are this node's. The other rows get no answer, and nobody is heard for them.
func (h *head) answer(self int, task learner.Task, play gossip.Play) wire.Answers {
	count := play.Span.Count
	own := slices.Collect(topology.Full(count).Minus(play.Others).All())
	if len(own) == 0 {
		return wire.Answers{}
	}
	width, predictions := task.Outputs(), h.model.Predict(play.Readings, own)
	answers := wire.Answers{Model: h.hash, Heard: make([]topology.Set, count), Outputs: make([]float32, count*width)}
	heard := topology.SetOf(self)
	for i, row := range own {
		answers.Heard[row] = heard
		copy(answers.Outputs[row*width:], predictions[i*width:][:width])
	}
	if h.reach != nil {
		for _, value := range answers.Outputs {
			answers.Bounds = append(answers.Bounds, value-h.reach[0], value+h.reach[1])
		}
	}
	return answers
}

// measureReach sizes the intervals of a model's values by its errors on this node's own validation rows. A node that
// has none of those gives no intervals.
func (h *head) measureReach(validation silo.Examples) {
	misses := h.model.Predict(validation.Readings, validation.Rows)
	for i, row := range validation.Rows {
		misses[i] = validation.Targets[row] - misses[i]
	}
	if len(misses) > 0 && learner.Finite(misses) {
		below, above := learner.Reach(misses, len(misses))
		h.reach = []float32{below, above}
	}
}

// profileBody is the body of a node's part item.
type profileBody struct {
	Format  int          `cbor:"1,keyasint"`
	Profile silo.Profile `cbor:"2,keyasint"`
}

func decodeProfile(recipe silo.Recipe, body []byte) (silo.Profile, error) {
	stored, err := wire.Unmarshal[profileBody](body)
	if err != nil || stored.Format != itemFormat || stored.Profile.Rows > gossip.MaxExamples {
		return silo.Profile{}, fmt.Errorf("the part is not a profile in format %d", itemFormat)
	}
	return stored.Profile, stored.Profile.Validate(recipe)
}
