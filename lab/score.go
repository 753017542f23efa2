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
	// fullDraws leaves a sampling error of about 0.003 at most. Halving the error takes four times as long.
	fullDraws = 20_000
	// faultlessRows is the size of a batch when there are no faults to draw. It affects only speed and memory.
	faultlessRows = 250
	// ledgerRows is about how many rows a worker takes at a time. Fewer balance the cores better, and cost more to
	// merge. It does not follow the number of cores, so that sums are always made in the same order.
	ledgerRows = 1000
)

// Trial is the conditions that a model is scored under.
type Trial struct {
	// Fault's seed is ignored, because the draws follow from the model's seed.
	Fault topology.Fault `json:"fault"`
	// Draws is the least number of times that faults are drawn, or 0 for [DefaultDraws]. It is rounded up so that every
	// test row is used equally often.
	Draws int `json:"draws,omitempty"`
}

// DefaultDraws is 20,000 for up to 16 nodes. On a larger mesh a draw costs much more, and also says more, since it is
// the mean of more nodes. So the number falls to about 2,000 at 49 nodes, and to no less than 20.
func DefaultDraws(nodes int) int {
	return min(fullDraws, max(20, fullDraws*16*16/(nodes*nodes)))
}

func (t Trial) check(nodes int) error {
	if t.Draws < 0 || t.Draws > MaxDraws {
		return fmt.Errorf("`draws %d` is out of range: use 1 to %d", t.Draws, MaxDraws)
	}
	return t.Fault.Validate(nodes)
}

// batch is some test rows that go through the mesh together, under one draw of faults.
type batch struct {
	rows []int
	draw topology.Draw
	// flickers is whether the draw's links change from one exchange to the next.
	flickers bool
}

// batches is a trial laid out as numbered batches, which go through the test rows as often as the draws require.
type batches struct {
	*Model
	fault topology.Fault
	// size is the rows in a batch, lap the batches that cover the test rows once, and count all the batches.
	size, lap, count int
	// period is the number of batches after which a trace starts over.
	period int64
}

func (m *Model) batches(trial Trial) batches {
	draws := trial.Draws
	if draws == 0 {
		draws = DefaultDraws(len(m.test))
	}
	b := batches{Model: m, fault: trial.Fault, size: max(divideUp(len(m.rows), draws), m.scorer.rowsAtOnce())}
	b.fault.Seed = ^m.seed // These must not be the faults that the model was trained under.
	if b.fault.Rate == 0 && len(b.fault.Trace) == 0 {
		b.size, draws = faultlessRows, 1
	}
	b.lap = divideUp(len(m.rows), b.size)
	b.count = divideUp(draws, b.lap) * b.lap
	b.period = int64(b.count)
	if len(b.fault.Trace) > 0 {
		var last int64
		for _, outage := range b.fault.Trace {
			last = max(last, outage.Last)
		}
		b.period = min(last, b.period-1) + 1
	}
	return b
}

// between returns the batches whose numbers are at least from and below to.
func (b batches) between(from, to int) (some []batch) {
	for number := from; number < min(to, b.count); number++ {
		first := number % b.lap * b.size
		some = append(some, batch{
			rows:     b.rows[first:min(first+b.size, len(b.rows))],
			draw:     b.fault.Draw(int64(number)%b.period, b.layout.Positions),
			flickers: b.fault.Kind == "flicker",
		})
	}
	return some
}

// Score measures the model on the test rows under a trial's faults, on all cores.
func (m *Model) Score(ctx context.Context, trial Trial) (Score, error) {
	if err := trial.check(len(m.layout.Names)); err != nil {
		return nil, err
	}
	if m.forecaster != nil {
		return m.scoreForecasts(ctx, trial)
	}
	all := m.batches(trial)
	perLedger := divideUp(ledgerRows, all.size)
	ledgers := make([]*ledger, divideUp(all.count, perLedger))
	workers := min(runtime.GOMAXPROCS(0), len(ledgers))
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			score := m.scorer.worker()
			for i := worker; i < len(ledgers) && ctx.Err() == nil; i += workers {
				ledgers[i] = m.newLedger(i)
				score(all.between(i*perLedger, (i+1)*perLedger), ledgers[i])
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, other := range ledgers[1:] {
		ledgers[0].merge(other)
	}
	score := ledgers[0].score()
	score[Draws] = float64(all.count)
	for slot := range m.test {
		score[Parameters] = max(score[Parameters], float64(m.scorer.parameters(slot)))
	}
	return score, nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }
