package lab

import (
	"math"
	"math/rand/v2"
	"slices"

	"patchwork/learner"
)

// Metric names one figure of a Score.
type Metric string

// The first five are accuracies, or R² if the target is a value. Only nodes that the sink hears count, and
// a guess stands in where there is no answer: a class at random, or the mean of the training targets.
const (
	Avg   Metric = "avg"   // the mean of the nodes heard; a guess if there are none
	Rand  Metric = "rand"  // the mean of all nodes, with a guess for each one not heard
	Best  Metric = "best"  // the best of those, as an oracle would choose
	Worst Metric = "worst" // the worst of those
	Sink  Metric = "sink"  // the one answer that the sink fuses from the nodes heard

	MacroF1 Metric = "macro_f1" // of the sink's answers
	R2      Metric = "r2"
	MAE     Metric = "mae"
	ECE     Metric = "ece" // expected calibration error of the nodes' own answers
	SinkECE Metric = "sink_ece"

	Parameters Metric = "parameters" // on the node that has most
	Messages   Metric = "messages"   // sent in the whole mesh for a sample that travels alone, lost ones included
	Bytes      Metric = "bytes"      // of payload in those messages
	LinkBytes  Metric = "link_bytes" // Bytes for each directed link
	Rounds     Metric = "rounds"     // exchanges until the last node has its answer
	Draws      Metric = "draws"
)

// Metrics lists every metric, in the order of reports.
var Metrics = []Metric{Avg, Rand, Best, Worst, Sink, MacroF1, R2, MAE, ECE, SinkECE, Parameters, Messages, Bytes, LinkBytes, Rounds, Draws}

// Score holds the metrics that apply to a model: where only one node answers
// a sample, as in vfl and a split by rows, there is no Rand, Best or Worst.
type Score map[Metric]float64

// verdict is an answer in brief: a class and its probability, or a value.
type verdict struct{ guess, confidence float32 }

func (m *Model) verdict(prediction []float32) verdict {
	guess, confidence := m.task.Decide(prediction)
	return verdict{guess, confidence}
}

// sheet adds up the errors of answers, and what they cost. An error is 1
// for a wrong class and 0 for the right one, or the square of a value's miss.
type sheet struct {
	*Model
	avg, rand, best, worst, sink float64
	messages, bytes, rounds      float64
	priced                       float64       // the samples that those were spent on
	tally                        learner.Tally // of the sink's answers
	nodes, fused                 calibration
	rng                          *rand.Rand
}

func (m *Model) newSheet(number int) *sheet {
	return &sheet{Model: m, tally: learner.NewTally(m.task), rng: rand.New(rand.NewPCG(m.seed, uint64(number)))}
}

// spend records what each of some samples cost.
func (s *sheet) spend(samples, messages, allBytes, rounds int) {
	s.messages += float64(samples) * float64(messages)
	s.bytes += float64(allBytes)
	s.priced += float64(samples)
	s.rounds += float64(samples) * float64(rounds)
}

// enter records one sample: the answers of the nodes that the sink heard and, if there
// are any, the fused one. Random guesses count at their expectation, which adds no noise.
func (s *sheet) enter(truth float32, nodes []verdict, fused verdict) {
	sum, least, most := 0.0, math.Inf(1), 0.0
	for _, node := range nodes {
		miss := s.task.Miss(truth, node.guess)
		sum, least, most = sum+miss, min(least, miss), max(most, miss)
		s.nodes.add(node, truth)
	}
	silent := float64(len(s.test) - len(nodes))
	blind, guess := s.task.Miss(truth, s.usual), s.usual
	if classes := s.task.Classes; classes > 0 {
		blind, guess = 1-1/float64(classes), float32(s.rng.IntN(classes))
		least = min(least, math.Pow(blind, silent))
		most = max(most, 1-math.Pow(1-blind, silent))
	} else if silent > 0 {
		least, most = min(least, blind), max(most, blind)
	}
	s.rand += (sum + silent*blind) / float64(len(s.test))
	s.best += least
	s.worst += most
	if len(nodes) == 0 {
		s.avg += blind
		s.sink += blind
		s.tally.Add(truth, guess)
		return
	}
	s.avg += sum / float64(len(nodes))
	s.sink += s.task.Miss(truth, fused.guess)
	s.tally.Add(truth, fused.guess)
	s.fused.add(fused, truth)
}

func (s *sheet) merge(other *sheet) {
	s.avg, s.rand, s.best, s.worst, s.sink = s.avg+other.avg, s.rand+other.rand, s.best+other.best, s.worst+other.worst, s.sink+other.sink
	s.messages, s.bytes, s.rounds = s.messages+other.messages, s.bytes+other.bytes, s.rounds+other.rounds
	s.priced += other.priced
	s.tally.Merge(other.tally)
	s.nodes.merge(other.nodes)
	s.fused.merge(other.fused)
}

func (s *sheet) score() Score {
	links := float64(max(2*len(s.layout.Graph.Edges()), 1))
	score := Score{Messages: s.messages / s.priced, Bytes: s.bytes / s.priced, LinkBytes: s.bytes / s.priced / links, Rounds: s.rounds / s.priced}
	whole := float64(s.tally.Samples) // the summed error that scores 0
	if !s.task.Numeric() {
		score[MacroF1], score[ECE], score[SinkECE] = s.tally.MacroF1(), s.nodes.expectedError(), s.fused.expectedError()
	} else {
		whole, score[R2], score[MAE] = s.tally.Variation, s.tally.R2(), s.tally.MAE()
	}
	oneAnswer := s.layout.Method.Traits().OneAnswer
	for metric, sum := range map[Metric]float64{Avg: s.avg, Rand: s.rand, Best: s.best, Worst: s.worst, Sink: s.sink} {
		if whole > 0 && (!oneAnswer || !slices.Contains([]Metric{Rand, Best, Worst}, metric)) {
			score[metric] = 1 - sum/whole
		}
	}
	return score
}

// calibration compares confidence with accuracy, in equal bins of confidence.
type calibration struct {
	excess  [15]float64 // each bin's summed confidence, less its right answers
	answers float64
}

func (c *calibration) add(v verdict, truth float32) {
	bin := &c.excess[min(max(int(v.confidence*float32(len(c.excess))), 0), len(c.excess)-1)]
	if *bin += float64(v.confidence); v.guess == truth {
		*bin--
	}
	c.answers++
}

func (c *calibration) merge(other calibration) {
	for bin, excess := range other.excess {
		c.excess[bin] += excess
	}
	c.answers += other.answers
}

func (c *calibration) expectedError() (sum float64) {
	for _, excess := range c.excess {
		sum += math.Abs(excess)
	}
	return sum / max(c.answers, 1)
}
