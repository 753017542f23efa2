package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"patchwork/gossip/wire"
	"patchwork/topology"
)

// Replay says which test rows the nodes should play.
type Replay struct {
	// From is the first row. A zero Count means all from there on.
	From, Count int
	// Fault, if set, cuts links while they play.
	Fault *topology.Fault
}

// Replayed is the outcome of a replay.
type Replayed struct {
	// First is the sample that the first row stands for.
	First int64
	Count int
	// Players are the nodes that played all rows and stored their answers.
	Players topology.Set
	// Dropped says why a node that started to play did not finish, and is nil if all did.
	Dropped error
	// Unagreed means that some neighbours still held different latents when the waiting ended.
	Unagreed bool
}

// Replay makes every node in reach play its own slice of the rows, and returns
// when their answers are settled and stored. It stores nothing in the sink.
func (s *Sink) Replay(ctx context.Context, replay Replay, played func(rows, of int)) (Replayed, error) {
	rows := s.Folder.Manifest.Rows
	left := int(rows.Test) - replay.From
	result := Replayed{First: rows.Train + int64(replay.From), Count: cmp.Or(replay.Count, left)}
	switch {
	case rows.Test == 0:
		return result, errors.New("this mesh was given no test rows, so there is nothing to replay")
	case replay.From < 0 || left <= 0:
		return result, fmt.Errorf("`from %d` is not a test row: they are numbered 0 to %d", replay.From, rows.Test-1)
	case result.Count < 0 || result.Count > left:
		return result, fmt.Errorf("`count %d`: give 1 to %d, the test rows from row %d on",
			replay.Count, left, replay.From)
	}
	v, err := s.Gather(ctx)
	if err != nil {
		return result, err
	}
	if v.Trained().Len() == 0 {
		return result, ErrNotTrained
	}
	result.Players = v.Reached
	for done := 0; done < result.Count; {
		// Windows end where spans do, so that they cut no span in two.
		count := min(result.Count-done, wire.MaxReplay-int((result.First+int64(done))%wire.MaxSpan))
		window := wire.Replay{From: replay.From + done, Count: count, Players: result.Players, Fault: replay.Fault}
		if err := s.replayWindow(ctx, window, &result); err != nil {
			return result, err
		}
		done += count
		played(done, result.Count)
	}
	return result, nil
}

// replayWindow polls until every player has settled and holds the same latents as its
// neighbours, and updates the result. It gives up on that agreement once no latent has
// moved for linkTimeout.
func (s *Sink) replayWindow(ctx context.Context, window wire.Replay, result *Replayed) error {
	// Cut links, or a limit on hops, keep neighbours from ever holding the same.
	mayDiffer := window.Fault != nil || s.Folder.Manifest.Method.Hops > 0
	holds := make([]wire.Hash, len(s.Folder.Manifest.Nodes))
	for moved := time.Now(); ; window.Again = true {
		states := make([]*wire.Replayed, len(holds))
		errs := s.InParallel(window.Players, func(slot int) (err error) {
			states[slot], err = s.awaitSettled(ctx, slot, window)
			return err
		})
		still := true
		for slot := range result.Players.All() {
			if errs[slot] != nil {
				window.Players = window.Players.Minus(topology.SetOf(slot))
				result.Dropped = fmt.Errorf("%s: %w", s.name(slot), errs[slot])
			} else if holds[slot] != states[slot].Holds {
				holds[slot] = states[slot].Holds
				still = false
				moved = time.Now()
			}
		}
		result.Players = window.Players
		rest := s.Rest(window.Players)
		switch {
		case window.Players.Len() == 0 || ctx.Err() != nil:
			return cmp.Or(ctx.Err(), result.Dropped)
		case mayDiffer && still, !mayDiffer && agree(window.Players, states):
			return nil
		case time.Since(moved) > linkTimeout+2*rest:
			result.Unagreed = true
			return nil
		}
		if err := Pause(ctx, rest); err != nil {
			return err
		}
	}
}

// awaitSettled asks a node until it has settled. The node holds each call for up to
// [wire.ReplayWait], so only a slow link needs a pause besides.
func (s *Sink) awaitSettled(ctx context.Context, slot int, window wire.Replay) (*wire.Replayed, error) {
	for ; ; window.Again = true {
		reply, err := s.call(ctx, s.peer(slot), wire.Request{Replay: &window})
		switch {
		case err != nil:
			return nil, err
		case reply.Replayed == nil:
			return nil, errNoReply
		case reply.Replayed.Settled:
			return reply.Replayed, nil
		}
		if err := Pause(ctx, s.Rest(topology.SetOf(slot))-wire.ReplayWait); err != nil {
			return nil, err
		}
	}
}

// agree reports whether all linked players hold the same latents.
func agree(players topology.Set, states []*wire.Replayed) bool {
	for slot := range players.All() {
		for neighbour := range states[slot].Links.Intersect(players).All() {
			if states[neighbour].Holds != states[slot].Holds {
				return false
			}
		}
	}
	return true
}
