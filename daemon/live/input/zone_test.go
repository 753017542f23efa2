package input

import (
	"log/slog"
	"testing"
	"time"

	"patchwork/daemon/live/input/message"
	"patchwork/dataset"
)

func TestATimeWithNoZone(t *testing.T) {
	const hour, second = time.Hour, time.Second
	// A step is a message that is sent and arrives at these times after the start, from
	// a clock with a lead on UTC. It is refused, or else its time is when it was sent.
	type step struct {
		sent, arrives, lead time.Duration
		age                 age
		refused             bool
	}
	live := func(at, lead time.Duration) step { return step{sent: at, arrives: at, lead: lead} }
	history := func(from time.Duration, rows, refused int) (steps []step) {
		for i := range rows {
			steps = append(steps, step{sent: from + time.Duration(i)*second, refused: i < refused})
		}
		return steps
	}
	for name, c := range map[string]struct {
		late  time.Duration
		steps []step
	}{
		"UTC":           {steps: []step{live(0, 0), live(hour, 0)}},
		"west":          {steps: []step{live(0, -8*hour), live(second, -8*hour), live(hour, -8*hour)}},
		"east":          {late: 24 * hour, steps: []step{live(0, 345*time.Minute), live(hour, 345*time.Minute)}},
		"a history":     {late: 24 * hour, steps: history(-2*hour-time.Minute, 7000, 0)},
		"from the hour": {late: 24 * hour, steps: history(-hour, 100, 3)},
		"west, where a history could be as old": {late: 24 * hour, steps: []step{
			{lead: -8 * hour, refused: true}, live(10*second, -8*hour),
		}},
		"kept by the broker for an hour": {steps: []step{
			live(0, 2*hour), live(10*second, 2*hour), {sent: hour, arrives: 2 * hour, lead: 2 * hour, age: kept},
		}},
		"summer time": {steps: []step{
			live(0, hour), live(10*second, hour), live(20*second, 2*hour), live(30*second, 2*hour),
		}},
	} {
		start := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
		clocks := newDeviceClocks(openMemory(Config{}, newFaults(slog.New(slog.DiscardHandler))))
		for i, s := range c.steps {
			m := received{Message: message.Message{Arrived: start.Add(s.arrives)}, age: s.age}
			got, err := clocks.toUTC(m, start.Add(s.sent+s.lead), c.late)
			if (err != nil) != s.refused || (err == nil && !got.Equal(start.Add(s.sent))) {
				t.Errorf("%s, message %d: got %v and %v, want %v", name, i, got, err, start.Add(s.sent))
				break
			}
		}
	}
}

func TestTheMeshsZoneSettlesALocalTime(t *testing.T) {
	r := newRig(t, Config{View: hall, Scene: dataset.Scene{Zone: "America/Los_Angeles"}})
	r.send(`{"Time": "2023-11-14T14:13:20", "temp": 1}`)
	r.expect("[1 NaN NaN] 1700000000")
}
