package dashboard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"patchwork/internal/fleet"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/flight"
	"patchwork/sink/report"
	"patchwork/topology"
)

const (
	// playRows test rows are played in each playPause, slowly enough to watch.
	playRows  = 5
	playPause = time.Second
	// A flight is shown at minPace simulated seconds a second, or faster if it would
	// otherwise take over maxShowSeconds. The drone is moved once a frame.
	minPace        = 2.5
	maxShowSeconds = 20.0
	frame          = 50 * time.Millisecond
	// reviveTimeout is how long a daemon may take to listen.
	reviveTimeout = time.Minute
)

// Switch kills daemons as a power cut would, or revives them.
func (d *Dashboard) Switch(ctx context.Context, slots topology.Set, on bool) error {
	_, survey := d.snapshot()
	daemons := fleet.Fleet{Folder: &kit.Folder{Dir: d.folder.Dir, Manifest: survey.Manifest}, Tethered: d.Tethered}
	if !on {
		if !daemons.Running().Covers(slots) {
			return errors.New(`only daemons that "patchwork up" started, and that still run, can be killed from here`)
		}
		return daemons.Kill(slots)
	}
	// The daemon must start even if the viewer closes the page meanwhile.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviveTimeout)
	defer cancel()
	return daemons.Start(ctx, slots, nil)
}

// Collect turns the continuous collecting on or off. While it is off, only flights
// and other commands bring answers.
func (d *Dashboard) Collect(on bool) {
	d.change(func(s *state) {
		s.Collecting = on
		if !on {
			d.stopFollowing()
		}
	})
}

func (d *Dashboard) keepCollecting(ctx context.Context, s *sink.Sink) error {
	return repeat(ctx, period, func() error {
		following, stop := context.WithCancel(ctx)
		defer stop()
		d.change(func(s *state) {
			d.stopFollowing = stop
			if !s.Collecting || s.Flight.airborne() {
				stop()
			}
		})
		if following.Err() != nil {
			return nil
		}
		if err := s.Follow(following, func(*manifest.Manifest, sink.Contact) {}); following.Err() == nil {
			return err
		}
		return nil
	})
}

// Play starts or stops the playing of test rows, which goes on only while somebody watches.
func (d *Dashboard) Play(on bool) { d.change(func(s *state) { s.Playing, s.Trouble = on, "" }) }

func (d *Dashboard) keepPlaying(ctx context.Context, s *sink.Sink) error {
	rows, next := s.Folder.Manifest.Rows, int64(0)
	return repeat(ctx, playPause, func() error {
		if now, survey := d.snapshot(); !now.Playing || !d.lately(&d.watched) || survey.Reached.Len() == 0 {
			return nil
		}
		// A row that was played before would keep the latents of nodes that have since died.
		end, err := s.Collection.Last()
		if end <= rows.Train+rows.Test {
			next = max(next, end-rows.Train)
		}
		count := min(playRows, rows.Test-next)
		if count == 0 {
			err = fmt.Errorf("all %d test rows have been played", rows.Test)
		}
		if err == nil {
			_, err = s.Replay(ctx, sink.Replay{From: int(next), Count: int(count)}, func(int, int) {})
		}
		if err == nil {
			next += count
		} else if !errors.Is(err, sink.ErrSilent) {
			d.change(func(s *state) { s.Playing, s.Trouble = false, err.Error() })
		}
		return nil
	})
}

// track is a flight as the map shows it.
type track struct {
	// Number tells one flight from the next.
	Number int              `json:"number"`
	Route  []topology.Point `json:"route"`
	Range  float64          `json:"range"`
	// Along is how far along the route the drone is.
	Along   float64      `json:"along"`
	Linked  topology.Set `json:"linked"`
	Drained topology.Set `json:"drained"`
	// Outcome is empty until it has landed.
	Outcome string `json:"outcome,omitempty"`
}

func (t *track) airborne() bool { return t != nil && t.Outcome == "" }

type launch struct {
	plan   flight.Plan
	landed chan struct{}
}

// Fly launches a sweep, slowed down so that it can be watched, and returns a channel
// that closes when it has landed. Meanwhile nothing else is collected.
func (d *Dashboard) Fly(radioRange float64) (landed <-chan struct{}, err error) {
	_, survey := d.snapshot()
	l := launch{plan: flight.NewPlan(survey.Manifest, radioRange), landed: make(chan struct{})}
	if err := l.plan.Validate(); err != nil {
		return nil, err
	}
	d.change(func(s *state) {
		if s.Flight.airborne() {
			err = errors.New("the drone is already in the air: wait until it lands")
			return
		}
		s.Flight = &track{Number: int(rand.Int32()), Route: l.plan.Route, Range: radioRange}
		d.stopFollowing()
		d.flights <- l
	})
	return l.landed, err
}

func (d *Dashboard) keepFlying(ctx context.Context, s *sink.Sink) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case l := <-d.flights:
			d.fly(ctx, s, l.plan)
			close(l.landed)
		}
	}
}

func (d *Dashboard) fly(ctx context.Context, s *sink.Sink, plan flight.Plan) {
	now, _ := d.snapshot()
	shown, length := *now.Flight, 0.0
	show := func() { d.change(func(s *state) { s.Flight = new(shown) }) }
	for i, to := range plan.Route[1:] {
		length += plan.Route[i].Distance(to)
	}
	pace := max(minPace, length/plan.Speed/maxShowSeconds)
	before := flight.Log{At: plan.Route[0]}
	log, err := flight.Fly(ctx, s, plan, func(log flight.Log) {
		takes := time.Duration((log.Seconds - before.Seconds) / pace * float64(time.Second))
		frames := 1 + takes/frame
		for range frames {
			_ = sink.Pause(ctx, takes/frames) // The flight sees for itself that ctx has ended.
			shown.Along += before.At.Distance(log.At) / float64(frames)
			show()
		}
		before = log
		shown.Linked, shown.Drained = log.Linked, log.Drained
	})
	shown.Outcome = fmt.Sprintf("The drone drained %d nodes in %.0f simulated seconds, "+
		"and brought news of %d samples in %s.",
		log.Drained.Len(), log.Seconds, log.Samples(), report.Size(log.Bytes))
	if err != nil {
		shown.Outcome = "The flight failed: " + err.Error()
	}
	show()
}
