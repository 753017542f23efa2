package collection

import (
	"cmp"
	"slices"

	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
)

// stretch is a run of samples that the same spans cover.
type stretch struct {
	task  learner.Task
	first int64
	count int
	over  []held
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
	fused, voices := s.unite(models), []voice(nil)
	if own || fused == nil {
		voices = s.voices()
	}
	for row := range s.count {
		sample := Sample{Sample: s.first + int64(row)}
		if fused != nil {
			sample.Fused = s.pick(fused, row)
		} else {
			sample.Fused = s.combine(voices, row)
		}
		if sample.Fused.Heard.Len() == 0 {
			continue
		}
		if own {
			sample.Own = make([]OwnAnswer, 0, len(voices))
			for _, v := range voices {
				if answer := s.pick(v.answers, v.offset+row); answer.Heard.Len() > 0 {
					sample.Own = append(sample.Own, OwnAnswer{Slot: v.Slot, Answer: answer})
				}
			}
		}
		page = append(page, sample)
	}
	return page
}

// unite runs a head on the latents of every island, so that it can be right
// where no node is. It takes the latest of the heads that read the most of them,
// and returns nil if none reads any.
func (s stretch) unite(models []*relay.Model) *wire.Answers {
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
	if best == nil {
		return nil
	}
	answers, _ := best.Answer(s.count, parcels)
	return &answers
}

func (s stretch) voices() []voice {
	var voices []voice
	for _, h := range s.over {
		for i, opinion := range h.opinions {
			for _, vote := range opinion.By {
				voices = append(voices, voice{vote: vote, answers: &h.opinions[i].Answers, offset: int(s.first - h.span.First)})
			}
		}
	}
	slices.SortFunc(voices, func(a, b voice) int { return cmp.Or(cmp.Compare(a.Slot, b.Slot), cmp.Compare(b.Write, a.Write)) })
	return slices.CompactFunc(voices, func(a, b voice) bool { return a.Slot == b.Slot })
}

func (s stretch) outputs(answers *wire.Answers, row int) []float32 {
	return answers.Outputs[row*s.task.Outputs():][:s.task.Outputs()]
}

func (s stretch) pick(answers *wire.Answers, row int) Answer {
	guess, confidence := s.task.Decide(s.outputs(answers, row))
	return Answer{Guess: guess, Confidence: confidence, Heard: answers.HeardAt(row), Model: answers.Model}
}

// combine is for methods whose latents the sink cannot use. It takes the geometric
// mean of the nodes' probabilities, or the mean of their values.
func (s stretch) combine(voices []voice, row int) Answer {
	var answer Answer
	var predictions [][]float32
	for _, v := range voices {
		if heard := v.answers.HeardAt(v.offset + row); heard.Len() > 0 {
			answer.Heard.Merge(heard)
			answer.Model = v.answers.Model
			predictions = append(predictions, s.outputs(v.answers, v.offset+row))
		}
	}
	answer.Guess, answer.Confidence = s.task.Decide(s.task.Fuse(predictions))
	return answer
}
