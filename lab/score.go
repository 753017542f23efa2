package lab

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"patchwork/topology"
)

const (
	// MaxDraws caps the draws of one trial.
	MaxDraws = 10_000_000
	// fullDraws leaves a sampling error of about 0.003 at most.
	fullDraws = 20_000
	// A lockstep mesh answers this many rows in about the time of one, as they fill a SIMD register.
	lockstepRows = 16
	// With nothing to draw, rows go through in batches of this size.
	faultlessRows = 250
	// A worker takes questions of about this many rows at a time. It is a
	// constant so that sums are made in the same order on any number of cores.
	sheetRows = 1000
)

// Trial is the conditions that a model is scored under.
type Trial struct {
	Fault topology.Fault `json:"fault"` // its seed is ignored: draws follow from the model's
	// Draws is the least number of times that faults are drawn; 0 means DefaultDraws.
	// It is rounded up so that every test row is used equally often.
	Draws int `json:"draws,omitempty"`
}

// DefaultDraws is 20,000 up to 16 nodes. Beyond that a draw costs much more and, being
// the mean of more nodes, says more: it falls to about 2,000 at 49 nodes, and never below 20.
func DefaultDraws(nodes int) int {
	return min(fullDraws, max(20, fullDraws*16*16/(nodes*nodes)))
}

func (t Trial) check(nodes int) error {
	if t.Draws < 0 || t.Draws > MaxDraws {
		return fmt.Errorf("--draws %d is out of range: use 1 to %d", t.Draws, MaxDraws)
	}
	return t.Fault.Validate(nodes)
}

// exam is a trial laid out as numbered questions that go through the test rows again and again.
type exam struct {
	*Model
	fault     topology.Fault
	size      int   // rows in a question
	lap       int   // questions that cover the test rows once
	questions int   // in all
	period    int64 // batches after which a trace starts over
}

func (m *Model) exam(trial Trial) exam {
	draws := trial.Draws
	if draws == 0 {
		draws = DefaultDraws(len(m.test))
	}
	e := exam{Model: m, fault: trial.Fault, size: divideUp(len(m.rows), draws)}
	e.fault.Seed = ^m.seed // not the faults that it was trained under
	switch {
	case e.fault.Rate == 0 && len(e.fault.Trace) == 0:
		e.size, draws = faultlessRows, 1
	case !m.layout.Method.Traits().SharedHead:
		e.size = max(e.size, lockstepRows)
	}
	e.lap = divideUp(len(m.rows), e.size)
	e.questions = divideUp(draws, e.lap) * e.lap
	e.period = int64(e.questions)
	if len(e.fault.Trace) > 0 {
		var last int64
		for _, outage := range e.fault.Trace {
			last = max(last, outage.Last)
		}
		e.period = min(last, e.period-1) + 1
	}
	return e
}

func (e exam) question(number int) question {
	first := number % e.lap * e.size
	return question{
		rows: e.rows[first:min(first+e.size, len(e.rows))],
		draw: e.fault.Draw(int64(number)%e.period, e.layout.Positions), flickers: e.fault.Kind == "flicker",
	}
}

// Score measures the model on the test rows under a trial's faults, on all cores.
func (m *Model) Score(ctx context.Context, trial Trial) (Score, error) {
	if err := trial.check(len(m.test)); err != nil {
		return nil, err
	}
	e := m.exam(trial)
	perSheet := divideUp(sheetRows, e.size)
	sheets := make([]*sheet, divideUp(e.questions, perSheet))
	workers := min(runtime.GOMAXPROCS(0), len(sheets))
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			examine := m.method.examiner()
			var questions []question
			for i := worker; i < len(sheets) && ctx.Err() == nil; i += workers {
				questions = questions[:0]
				for number := i * perSheet; number < min((i+1)*perSheet, e.questions); number++ {
					questions = append(questions, e.question(number))
				}
				sheet := m.newSheet(i)
				examine(questions, sheet)
				sheets[i] = sheet
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, other := range sheets[1:] {
		sheets[0].merge(other)
	}
	score := sheets[0].score()
	score[Draws] = float64(e.questions)
	for slot := range m.test {
		score[Parameters] = max(score[Parameters], float64(m.method.parameters(slot)))
	}
	return score, nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }
