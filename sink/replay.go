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
		return result, fmt.Errorf("--from %d is not a test row: they are numbered 0 to %d", replay.From, rows.Test-1)
	case result.Count < 0 || result.Count > left:
		return result, fmt.Errorf("--count %d: give 1 to %d, the test rows from row %d on", replay.Count, left, replay.From)
	}
	v, err := s.gather(ctx)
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
		if result.Players, err = s.replayWindow(ctx, window); err != nil {
			return result, err
		}
		done += count
		played(done, result.Count)
	}
	return result, nil
}

// replayWindow polls until every player has settled and holds the same latents as
// its neighbours, and returns the players that lasted.
func (s *Sink) replayWindow(ctx context.Context, window wire.Replay) (topology.Set, error) {
	var before []*wire.Replayed
	for deadline := (time.Time{}); ; window.Again = true {
		states := make([]*wire.Replayed, len(s.Folder.Manifest.Nodes))
		errs := s.inParallel(window.Players, func(slot int) (err error) {
			states[slot], err = s.awaitSettled(ctx, slot, window)
			return err
		})
		var failure error
		window.Players = window.Players.Clone()
		for slot, err := range errs {
			if err != nil {
				window.Players.Remove(slot)
				failure = fmt.Errorf("%s: %w", s.name(slot), err)
			}
		}
		if window.Players.Len() == 0 || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), failure)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(linkPatience)
		}
		if s.agreed(window, states, before) || time.Now().After(deadline) {
			return window.Players, nil
		}
		if before = states; Pause(ctx, s.pollPeriod()) != nil {
			return nil, ctx.Err()
		}
	}
}

func (s *Sink) awaitSettled(ctx context.Context, slot int, window wire.Replay) (*wire.Replayed, error) {
	for ; ; window.Again = true {
		reply, err := s.call(ctx, s.peer(slot), wire.Request{Replay: &window})
		if err != nil {
			return nil, err
		}
		if reply.Replayed == nil {
			return nil, errNoReply
		}
		if reply.Replayed.Settled {
			return reply.Replayed, nil
		}
	}
}

// agreed reports whether linked players hold the same latents. Where cut links or
// a limit on hops keep them from that, it is enough that none has gained any
// since the poll before.
func (s *Sink) agreed(window wire.Replay, states, before []*wire.Replayed) bool {
	partial := window.Fault != nil || s.Folder.Manifest.Method.Hops > 0
	for slot := range window.Players.All() {
		if partial && (before == nil || before[slot].Holds != states[slot].Holds) {
			return false
		}
		for neighbour := range states[slot].Links.Intersect(window.Players).All() {
			if !partial && states[neighbour].Holds != states[slot].Holds {
				return false
			}
		}
	}
	return true
}
