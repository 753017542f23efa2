package fleet

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"patchwork/topology"
)

// Churn is a seeded schedule of failures for real daemons.
type Churn struct {
	// Fault says which nodes are down in each step. Its links are ignored.
	Fault topology.Fault
	// Freeze is the share of failures that suspend a daemon instead of killing it.
	Freeze float64
	// Step is the time between draws, and Length that of the whole schedule.
	Step, Length time.Duration
}

// Churn starts the local daemons, then fails and revives them by the schedule,
// telling report who is down in each step. When the schedule or ctx ends, it
// leaves them all running.
func (f Fleet) Churn(ctx context.Context, c Churn, report func(step int64, killed, frozen topology.Set)) error {
	// An interrupt takes effect between steps, or it would undo a revival.
	uninterrupted := context.WithoutCancel(ctx)
	positions := f.Folder.Manifest.Positions()
	local, err := f.Local()
	if err := cmp.Or(err, c.Fault.Validate(len(positions))); err != nil {
		return err
	}
	if err := f.revive(uninterrupted, local); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Length)
	defer cancel()
	rng := rand.New(rand.NewPCG(c.Fault.Seed, 0))
	var killed, frozen topology.Set
	for step := int64(0); ctx.Err() == nil; step++ {
		next, draw := time.After(c.Step), c.Fault.Draw(step, positions)
		for slot := range local.All() {
			switch {
			case draw.Up(slot):
				killed.Remove(slot)
				frozen.Remove(slot)
			case killed.Has(slot) || frozen.Has(slot):
			case rng.Float64() < c.Freeze:
				frozen.Add(slot)
			default:
				killed.Add(slot)
			}
		}
		up := local.Minus(killed).Minus(frozen)
		if err := errors.Join(f.Kill(killed), f.Freeze(frozen), f.revive(uninterrupted, up)); err != nil {
			return errors.Join(err, f.revive(uninterrupted, local))
		}
		report(step, killed.Clone(), frozen.Clone())
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
	return f.revive(uninterrupted, local)
}

func (f Fleet) revive(ctx context.Context, slots topology.Set) error {
	ctx, cancel := context.WithTimeoutCause(ctx, reviveTimeout, errors.New("a daemon did not start listening: "+
		"see the daemon.log in its kit"))
	defer cancel()
	return errors.Join(f.Thaw(slots), f.Start(ctx, slots, nil))
}
