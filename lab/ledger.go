package lab

import (
	"math"
	"math/rand/v2"

	"patchwork/learner"
)

// Metric names one figure of a Score.
type Metric string

// The metrics. The first five are accuracies, or R² if the target is a value. Only nodes that the sink hears count.
// Where there is no answer, a guess stands in for it: a class at random, or the mean of the training targets.
const (
	Avg   Metric = "avg"   // the mean of the nodes heard; a guess if there are none
	Rand  Metric = "rand"  // the mean of all nodes, with a guess for each one not heard
	Best  Metric = "best"  // the best of those, as an oracle would choose
	Worst Metric = "worst" // the worst of those
	Sink  Metric = "sink"  // the one answer that the sink fuses from the nodes heard

	MacroF1 Metric = "macro_f1" // of the sink's answers
	R2      Metric = "r2"
	MAE     Metric = "mae"
	Inside  Metric = "inside" // the share of the sink's 90% intervals that hold the truth, under relay
	ECE     Metric = "ece"    // expected calibration error of the nodes' own answers
	SinkECE Metric = "sink_ece"

	Parameters Metric = "parameters" // on the node that has most
	Messages   Metric = "messages"   // sent in the whole mesh for a sample that travels alone, lost ones included
	Bytes      Metric = "bytes"      // of payload in those messages
	LinkBytes  Metric = "link_bytes" // Bytes for each directed link
	Rounds     Metric = "rounds"     // exchanges until the last node has its answer
	Draws      Metric = "draws"
)

// Metrics lists every metric, in the order of reports.
var Metrics = []Metric{
	Avg, Rand, Best, Worst, Sink, MacroF1, R2, MAE, Inside, ECE, SinkECE,
	Parameters, Messages, Bytes, LinkBytes, Rounds, Draws,
}

// Score holds the metrics that apply to a model. If only one node answers each sample, as under vfl and in a split by
// rows, there is no Rand, Best or Worst.
type Score map[Metric]float64

// verdict is an answer in brief: a class and its probability, or a value.
type verdict struct{ guess, confidence float32 }

func (m *Model) verdict(prediction []float32) verdict {
	guess, confidence := m.task.Decide(prediction)
	return verdict{guess, confidence}
}

// cost counts the messages sent, the bytes of payload in them, and the exchanges that brought any node something new.
type cost struct{ messages, bytes, rounds int }

// ledger adds up the errors of answers, and what the answers cost. An error is what [learner.Task.Miss] returns.
type ledger struct {
	*Model
	// These sum the errors behind the metrics of the same names.
	avg, rand, best, worst, sink float64
	// These sum the costs of the samples that were measured.
	messages, bytes, rounds, measured float64
	// bounded counts the sink's answers that had an interval, and inside those whose interval held the truth.
	bounded, inside float64
	// tally is of the sink's answers.
	tally        learner.Tally
	nodes, fused calibration
	rng          *rand.Rand
}

func (m *Model) newLedger(number int) *ledger {
	return &ledger{Model: m, tally: learner.NewTally(m.task), rng: rand.New(rand.NewPCG(m.seed, uint64(number)))}
}

// spend records the cost of a batch. Each sample is charged all the messages and rounds, as if it had travelled alone,
// and its own share of the bytes.
func (l *ledger) spend(samples int, spent cost) {
	l.messages += float64(samples) * float64(spent.messages)
	l.rounds += float64(samples) * float64(spent.rounds)
	l.bytes += float64(spent.bytes)
	l.measured += float64(samples)
}

// enter records one sample: the answers of the nodes that the sink heard and, if there are any, the fused answer. A
// random guess counts at its expected error, so it adds no noise.
func (l *ledger) enter(truth float32, nodes []verdict, fused verdict) {
	sum, least, most := 0.0, math.Inf(1), 0.0
	for _, node := range nodes {
		miss := l.task.Miss(truth, node.guess)
		sum, least, most = sum+miss, min(least, miss), max(most, miss)
		l.nodes.add(node, truth)
	}
	silent := float64(len(l.test) - len(nodes))
	blind, guess := l.task.Miss(truth, l.baseline), l.baseline
	if !l.task.Numeric() {
		classes := l.task.Classes
		blind, guess = 1-1/float64(classes), float32(l.rng.IntN(classes))
		least = min(least, math.Pow(blind, silent))
		most = max(most, 1-math.Pow(1-blind, silent))
	} else if silent > 0 {
		least, most = min(least, blind), max(most, blind)
	}
	l.rand += (sum + silent*blind) / float64(len(l.test))
	l.best += least
	l.worst += most
	if len(nodes) == 0 {
		l.avg += blind
		l.sink += blind
		l.tally.Add(truth, guess)
		return
	}
	l.avg += sum / float64(len(nodes))
	l.sink += l.task.Miss(truth, fused.guess)
	l.tally.Add(truth, fused.guess)
	l.fused.add(fused, truth)
}

// enterInterval records whether the truth was between the bounds of the sink's answer.
func (l *ledger) enterInterval(truth float32, bounds []float32) {
	l.bounded++
	if bounds[0] <= truth && truth <= bounds[1] {
		l.inside++
	}
}

func (l *ledger) merge(other *ledger) {
	l.avg += other.avg
	l.rand += other.rand
	l.best += other.best
	l.worst += other.worst
	l.sink += other.sink
	l.messages += other.messages
	l.bytes += other.bytes
	l.rounds += other.rounds
	l.measured += other.measured
	l.bounded += other.bounded
	l.inside += other.inside
	l.tally.Merge(other.tally)
	l.nodes.merge(other.nodes)
	l.fused.merge(other.fused)
}

// costs returns the metrics of what was spent.
func (l *ledger) costs() Score {
	links := float64(max(2*len(l.layout.Graph.Edges()), 1))
	return Score{
		Messages:  l.messages / l.measured,
		Bytes:     l.bytes / l.measured,
		LinkBytes: l.bytes / l.measured / links,
		Rounds:    l.rounds / l.measured,
	}
}

func (l *ledger) score() Score {
	score := l.costs()
	if l.task.Numeric() {
		score[R2], score[MAE] = l.tally.R2(), l.tally.MAE()
	} else {
		score[MacroF1], score[ECE], score[SinkECE] = l.tally.MacroF1(), l.nodes.expectedError(), l.fused.expectedError()
	}
	if l.bounded > 0 {
		score[Inside] = l.inside / l.bounded
	}
	sums := map[Metric]float64{Avg: l.avg, Sink: l.sink}
	if !l.layout.Method.Traits().OneAnswer {
		sums[Rand], sums[Best], sums[Worst] = l.rand, l.best, l.worst
	}
	if scale := l.tally.MissScale(); scale > 0 {
		for metric, sum := range sums {
			score[metric] = 1 - sum/float64(l.tally.Samples)/scale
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
	*bin += float64(v.confidence)
	if v.guess == truth {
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
