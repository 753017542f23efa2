package dashboard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"patchwork/internal/plural"
	"patchwork/sink"
	"patchwork/sink/flight"
	"patchwork/sink/report"
	"patchwork/topology"
)

// A flight is shown at minPace simulated seconds a second, or faster if it would
// otherwise take over maxShowSeconds. The drone is moved once a frame.
const (
	minPace        = 2.5
	maxShowSeconds = 20.0
	frame          = 50 * time.Millisecond
)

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
	shown.Outcome = fmt.Sprintf("The drone drained %s in %.0f simulated seconds, and brought news of %s in %s.",
		plural.Of(log.Drained.Len(), "node"), log.Seconds, plural.Of(log.Samples(), "sample"), report.Size(log.Bytes))
	if err != nil {
		shown.Outcome = "The flight failed: " + err.Error()
	}
	show()
}
