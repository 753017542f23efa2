package collection

import (
	"cmp"
	"math"
	"slices"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
)

// stretch is a run of samples that the same spans cover.
type stretch struct {
	task learner.Task
	// forecast is nil unless the mesh predicts its own sensors.
	forecast *forecast.Task
	first    int64
	count    int
	over     []held
}

// voice is one node's latest answers over a stretch.
type voice struct {
	vote
	answers *wire.Answers
	// offset is the row of the stretch's first sample.
	offset int
}

// answer appends the stretch's samples to page.
func (s stretch) answer(page []Sample, models []*relay.Model, own bool) []Sample {
	fused, task := s.unite(models)
	var voices []voice
	if own || fused == nil {
		voices = s.voices()
	}
	for row := range s.count {
		sample := Sample{Sample: s.first + int64(row)}
		if fused != nil {
			sample.Fused = pick(task, fused, row)
		} else {
			sample.Fused = s.combine(voices, row)
		}
		if sample.Fused.Heard.Len() == 0 {
			continue
		}
		if own {
			sample.Own = make([]OwnAnswer, 0, len(voices))
			for _, v := range voices {
				if answer := pick(s.task, v.answers, v.offset+row); answer.Heard.Len() > 0 {
					sample.Own = append(sample.Own, OwnAnswer{Slot: v.Slot, Answer: answer})
				}
			}
		}
		page = append(page, sample)
	}
	return page
}

// unite runs a head on the latents of every island, so that it can be right
// where no node is. It takes the first of the heads that read the most of them.
// It returns nil if none reads any, or if a node read more with a head that the
// collection does not have yet. The head's task may lack the mesh's newest classes.
func (s stretch) unite(models []*relay.Model) (*wire.Answers, learner.Task) {
	var parcels []wire.Parcel
	for _, h := range s.over {
		from := int(s.first - h.span.First)
		for _, parcel := range h.parcels {
			parcels = append(parcels, parcel.Slice(from, from+s.count, h.span.Count))
		}
	}
	var best *relay.Model
	most := 0
	for _, model := range models {
		if readable := model.Readable(parcels); readable > most {
			best, most = model, readable
		}
	}
	if best == nil || s.outheard(models, most) {
		return nil, s.task
	}
	if s.forecast != nil {
		span := wire.Span{First: s.first, Count: s.count}
		return new(best.Estimate(s.forecast, forecast.Everyone, span, parcels)), s.task
	}
	answers, _ := best.Answer(s.count, parcels)
	return &answers, best.Head.Task()
}

// outheard reports whether some answers heard more than so many nodes, with a head that is
// not among the models.
func (s stretch) outheard(models []*relay.Model, nodes int) bool {
	for _, h := range s.over {
		for _, o := range h.opinions {
			isHeld := slices.ContainsFunc(models, func(m *relay.Model) bool { return m.Hash == o.Answers.Model })
			if !isHeld && len(o.By) > 0 && o.Answers.AllHeard().Len() > nodes {
				return true
			}
		}
	}
	return false
}

// answeredBy reports whether any node's latest answers to the stretch came from a head.
func (s stretch) answeredBy(model *relay.Model) bool {
	named := func(o opinion) bool { return len(o.By) > 0 && o.Answers.Model == model.Hash }
	return slices.ContainsFunc(s.over, func(h held) bool { return slices.ContainsFunc(h.opinions, named) })
}

// voices returns each node's latest answers, by ascending slot.
func (s stretch) voices() []voice {
	var voices []voice
	for _, h := range s.over {
		offset := int(s.first - h.span.First)
		for i, opinion := range h.opinions {
			for _, vote := range opinion.By {
				voices = append(voices, voice{vote: vote, answers: &h.opinions[i].Answers, offset: offset})
			}
		}
	}
	slices.SortFunc(voices, func(a, b voice) int {
		return cmp.Or(cmp.Compare(a.Slot, b.Slot), cmp.Compare(b.Write, a.Write))
	})
	return slices.CompactFunc(voices, func(a, b voice) bool { return a.Slot == b.Slot })
}

func outputs(task learner.Task, answers *wire.Answers, row int) []float32 {
	return answers.Outputs[row*task.Outputs():][:task.Outputs()]
}

func pick(task learner.Task, answers *wire.Answers, row int) Answer {
	if answers.HeardAt(row).Len() == 0 {
		return Answer{}
	}
	answer := Answer{Heard: answers.HeardAt(row), Model: answers.Model}
	if len(answers.Outputs) == 0 {
		return answer.with(answers.EstimatesIn(row, row+1))
	}
	answer.Guess, answer.Confidence = task.Decide(outputs(task, answers, row))
	if len(answers.Bounds) > 0 {
		answer.Bounds = answers.Bounds[2*row:][:2]
	}
	return answer
}

// with returns the answer with some estimates, and with those nodes as heard that went into any of them.
func (a Answer) with(estimates []wire.Estimate) Answer {
	a.Estimates, a.Heard = estimates, nil
	for _, estimate := range estimates {
		a.Heard.Merge(estimate.Heard)
	}
	return a
}

// combineEstimates takes, for each sensor, its own node's estimate, or else the stand-in that heard the most nodes.
func (s stretch) combineEstimates(voices []voice, row int) Answer {
	var answer Answer
	var estimates []wire.Estimate
	for _, v := range voices {
		answer.Model = v.answers.Model
		estimates = append(estimates, v.answers.EstimatesIn(v.offset+row, v.offset+row+1)...)
	}
	merit := func(e wire.Estimate) int {
		if e.Reading != nil {
			return math.MaxInt
		}
		return e.Heard.Len()
	}
	slices.SortStableFunc(estimates, func(a, b wire.Estimate) int {
		return cmp.Or(cmp.Compare(a.Sensor, b.Sensor), cmp.Compare(merit(b), merit(a)))
	})
	return answer.with(slices.CompactFunc(estimates, func(a, b wire.Estimate) bool { return a.Sensor == b.Sensor }))
}

// combine fuses the nodes' own answers. It serves where the sink cannot run a head.
func (s stretch) combine(voices []voice, row int) Answer {
	if s.forecast != nil {
		return s.combineEstimates(voices, row)
	}
	var answer Answer
	var predictions, bounds [][]float32
	for _, v := range voices {
		if heard := v.answers.HeardAt(v.offset + row); heard.Len() > 0 {
			answer.Heard.Merge(heard)
			answer.Model = v.answers.Model
			predictions = append(predictions, outputs(s.task, v.answers, v.offset+row))
			if len(v.answers.Bounds) > 0 {
				bounds = append(bounds, v.answers.Bounds[2*(v.offset+row):][:2])
			}
		}
	}
	if len(bounds) > 0 && len(bounds) == len(predictions) {
		answer.Bounds = make([]float32, 2)
		for seen, ends := range bounds {
			for i, end := range ends {
				answer.Bounds[i] += (end - answer.Bounds[i]) / float32(seen+1)
			}
		}
	}
	if len(predictions) == 0 {
		return answer
	}
	// Nodes that all agree keep their answer to the last bit.
	fused := predictions[0]
	if slices.ContainsFunc(predictions, func(p []float32) bool { return !slices.Equal(p, fused) }) {
		fused = s.task.Fuse(predictions)
	}
	answer.Guess, answer.Confidence = s.task.Decide(fused)
	return answer
}
