package rows

import (
	"errors"
	"fmt"
	"slices"

	"patchwork/gossip"
	"patchwork/gossip/average"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/silo"
	"patchwork/topology"
)

// rowsFormat is the version of the bodies of a rows mesh's heads and profiles.
const rowsFormat = 1

// WarnKept is the code of the warning that a run left the model as it was.
const WarnKept = "model-kept"

// Method is the method of a mesh whose nodes hold different samples. Each publishes
// a profile of its rows, and all train one whole model and average it with every
// neighbour (rows_train.go). There are no latents: a node answers for its own
// readings alone, and scores models on its own validation rows (rows_assess.go).
type Method struct {
	// Recipe's Epochs and Effort give way to those of the order.
	Recipe silo.Recipe
}

type participant struct {
	Method
	n *gossip.Mesh
	// head is the installed one, or nil.
	head *rowsHead
	// profiles goes by slot. One outlives its node, which is how the mesh remembers it.
	profiles map[int]silo.Profile
	// playing counts the jobs at work on each span.
	playing map[wire.Span]int

	course    *course
	shares    average.Inbox
	retryAt   gossip.Ticks
	dataFault error
}

// rowsHead is a finished model, and the body of its item.
type rowsHead struct {
	Format int    `cbor:"1,keyasint"`
	Run    uint64 `cbor:"2,keyasint"`
	// Covers are the nodes that it has ever learned from, and Trainers those that
	// saw its last round.
	Covers   topology.Set `cbor:"3,keyasint"`
	Trainers topology.Set `cbor:"4,keyasint"`
	// Kept means that the run's own result was set aside for its parent.
	Kept    bool           `cbor:"5,keyasint,omitempty"`
	Weights learner.Floats `cbor:"6,keyasint"`
	// Work is the rows of all the run's rounds that went into it.
	Work float64 `cbor:"7,keyasint"`

	hash wire.Hash
	// model is for short jobs only.
	model *silo.Model
}

// entry ranks the head by its work where relay's go by loss. Scores from different
// nodes' rows cannot be compared: a model that has forgotten a node looks better on the rest.
func (h *rowsHead) entry() wire.Entry {
	return wire.Entry{Kind: wire.KindHead, Version: h.Run, Run: h.Run, Covers: h.Covers, Loss: 1 / (1 + h.Work)}
}

// profileBody is the body of a node's part item.
type profileBody struct {
	Format  int          `cbor:"1,keyasint"`
	Profile silo.Profile `cbor:"2,keyasint"`
}

// Start implements [gossip.Method].
func (m Method) Start(n *gossip.Mesh) gossip.Protocol {
	return &participant{Method: m, n: n, profiles: map[int]silo.Profile{}, playing: map[wire.Span]int{}}
}

func (p *participant) decodeHead(body []byte) (*rowsHead, error) {
	head, err := wire.Unmarshal[rowsHead](body)
	if err != nil || head.Format != rowsFormat || len(head.Weights) == 0 || len(head.Trainers) > len(p.n.Graph()) {
		return nil, fmt.Errorf("the head is not a whole model in format %d", rowsFormat)
	}
	if head.model, err = silo.NewModel(p.Recipe, head.Weights); err != nil {
		return nil, err
	}
	head.hash, head.Weights = wire.HashOf(body), head.model.Weights()
	return &head, nil
}

func (p *participant) decodeProfile(body []byte) (silo.Profile, error) {
	stored, err := wire.Unmarshal[profileBody](body)
	if err != nil || stored.Format != rowsFormat || stored.Profile.Rows > gossip.MaxExamples {
		return silo.Profile{}, fmt.Errorf("the part is not a profile in format %d", rowsFormat)
	}
	return stored.Profile, stored.Profile.Validate(p.Recipe)
}

func (p *participant) Vet(entry *wire.Entry, body []byte) error {
	switch entry.Kind {
	case wire.KindPart:
		_, err := p.decodeProfile(body)
		return err
	case wire.KindHead:
		head, err := p.decodeHead(body)
		if err == nil && (head.Run != entry.Version || !head.Covers.Equal(entry.Covers) || head.entry().Loss != entry.Loss) {
			err = fmt.Errorf("head %s is not what its entry promised", head.hash)
		}
		return err
	}
	return errors.New("a mesh split by rows has no use for this kind of item")
}

func (p *participant) Adopted(entry *wire.Entry, body []byte) {
	switch entry.Kind {
	case wire.KindPart:
		p.profiles[entry.Slot], _ = p.decodeProfile(body) // vetted
	case wire.KindHead:
		p.head, _ = p.decodeHead(body) // vetted
		p.n.Log().Info("installed a model", "model", p.head.hash, "run", p.head.Run, "covers", p.head.Covers.Len())
	}
	if p.course != nil {
		p.course.stale = true
	}
}

func (p *participant) Receive(from int, m *wire.Message) {
	if m.Hello != nil && p.course != nil && p.course.averaging != nil {
		p.course.averaging.Resend(from)
	}
	if m.Share != nil {
		p.shares.Receive(p.n, from, m.Share)
	}
}

func (p *participant) Tick() {}

func (p *participant) Resting() bool { return p.Progress().Phase == wire.Idle }

func (p *participant) Play(play gossip.Play) {
	head, record := p.head, wire.Record{Span: play.Span}
	if head == nil || play.Readings.Len() != play.Span.Count || play.Readings.Width != p.Recipe.Scaling.Width {
		return
	}
	p.playing[play.Span]++
	p.n.Work(func() { record.Answers = head.answer(p.n.Self(), p.Recipe.Task, play) }, func() {
		if p.playing[play.Span]--; p.playing[play.Span] == 0 {
			delete(p.playing, play.Span)
		}
		if record.Answers.Model != (wire.Hash{}) {
			p.n.Store().Put(record)
		}
	})
}

// answer predicts the node's own rows of a span. The rest have nobody heard.
func (h *rowsHead) answer(self int, task learner.Task, play gossip.Play) wire.Answers {
	own := slices.Collect(topology.Full(play.Span.Count).Minus(play.Others).All())
	if len(own) == 0 {
		return wire.Answers{}
	}
	width, predictions := task.Outputs(), h.model.Predict(play.Readings, own)
	answers := wire.Answers{Model: h.hash, Heard: make([]topology.Set, play.Span.Count), Outputs: make(learner.Floats, play.Span.Count*width)}
	heard := topology.SetOf(self)
	for i, row := range own {
		answers.Heard[row] = heard
		copy(answers.Outputs[row*width:], predictions[i*width:][:width])
	}
	return answers
}

func (p *participant) Settled(span wire.Span) bool { return p.playing[span] == 0 }

func (p *participant) Progress() wire.Progress {
	var progress wire.Progress
	if h := p.head; h != nil {
		progress = wire.Progress{Model: h.hash, Run: h.Run, Covers: h.Covers, Trainers: h.Trainers}
		if h.Kept {
			progress.Warnings = []wire.Warning{{Code: WarnKept, Cause: "the last run ended with fewer nodes than the model before it, which therefore stays; revive or revoke the missing nodes, and train again"}}
		}
	}
	switch c := p.course; {
	case c != nil && c.averaging != nil:
		progress.Phase, progress.Training, progress.Done = wire.Training, c.run, float64(c.averaging.Round)/float64(c.averaging.Rounds)
	case c != nil:
		progress.Phase, progress.Training = wire.Fitting, c.run
	case p.n.Order().Run > progress.Run:
		progress.Phase = wire.Waiting
	}
	if p.dataFault != nil {
		progress.Failed, progress.Warnings = true, append(progress.Warnings, wire.Warn(wire.WarnData, p.dataFault))
	}
	return progress
}
