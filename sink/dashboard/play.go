package dashboard

import (
	"context"
	"math/rand/v2"
	"time"

	"patchwork/sink"
	"patchwork/topology"
)

// playRows test rows are played in each playPause, slowly enough to watch.
const (
	playRows  = 5
	playPause = time.Second
)

// Play starts or stops the playing of test rows, which goes on only while somebody watches.
func (d *Dashboard) Play(on bool) { d.change(func(s *state) { s.Playing, s.unplayed = on, nil }) }

func (d *Dashboard) keepPlaying(ctx context.Context, s *sink.Sink) error {
	var p player
	return repeat(ctx, playPause, func() error {
		now, survey := d.snapshot()
		var err error
		if now.Playing && d.lately(&d.watched) && survey.Reached.Len() > 0 {
			err = p.play(ctx, s)
		}
		d.change(func(s *state) { s.unplayed, s.Pass, d.take = err, p.pass, p.take })
		return nil
	})
}

// player goes through the test rows again and again.
//
// The sink unites all that it has of a sample, so a row that was played before would keep the
// latents of nodes that have since died. Each later pass is therefore a take of its own, and
// the page shows only that take.
type player struct {
	next int64
	pass int
	take uint64
}

// play plays the next few rows.
func (p *player) play(ctx context.Context, s *sink.Sink) error {
	rows := s.Folder.Manifest.Rows
	end, err := s.Collection.Last()
	if err != nil {
		return err
	}
	if p.pass == 0 && end <= rows.Train+rows.Test { // Other commands may have played further.
		p.next = max(p.next, end-rows.Train)
	}
	if p.next == rows.Test {
		*p = player{pass: p.pass + 1, take: rand.Uint64() | 1}
	}
	replay := sink.Replay{From: int(p.next), Count: int(min(playRows, rows.Test-p.next))}
	if p.pass > 0 {
		replay.Fault = &topology.Fault{Seed: p.take} // It cuts no link, and its seed, if odd, is the take.
	}
	if _, err := s.Replay(ctx, replay, func(int, int) {}); err != nil {
		return err
	}
	p.next += int64(replay.Count)
	return nil
}
