package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"patchwork/gossip/wire"
)

// Live is what a node of a live mesh says of its readings and its clock.
type Live struct {
	// LastReading is a time, if the mesh is dated. ReadingAge is nil until there is a reading.
	LastReading string   `json:"last_reading,omitempty"`
	ReadingAge  *float64 `json:"last_reading_age_seconds,omitempty"`
	Readings    int64    `json:"readings"`
	BadReadings int64    `json:"bad_readings"`
	PassedOver  int64    `json:"passed_over"`
	Late        int64    `json:"late_readings"`
	// Time is the mesh's when the node reported, and ClockOffset how far its system
	// clock was ahead of that.
	Time        string   `json:"time,omitempty"`
	Undated     bool     `json:"undated,omitempty"`
	ClockOffset *float64 `json:"clock_offset_seconds,omitempty"`

	health wire.Health
}

var liveHeader = []string{"last reading", "bad", "clock"}

func newLive(report *wire.Report) *Live {
	if report == nil {
		return new(Live)
	}
	h := report.Health
	l := &Live{
		LastReading: wire.FormatSample(h.LastReading), Readings: h.Readings, BadReadings: h.BadReadings,
		Time: wire.FormatSample(h.Time), Undated: wire.Undated(h.Time), PassedOver: h.PassedOver,
		Late: h.LateReadings, health: h,
	}
	if age, known := h.ReadingAge(); known {
		l.ReadingAge = new(age.Seconds())
	}
	if wire.Dated(h.Time) {
		l.ClockOffset = new(float64(h.ClockOffset) / 1000)
	}
	return l
}

func (l *Live) cells(forPeople bool) []string {
	if l == nil {
		return nil
	}
	last, offset := l.LastReading, ""
	if age, known := l.health.ReadingAge(); known && forPeople {
		last = age.Round(time.Second).String() + " ago"
	} else if forPeople {
		last = "none"
	}
	switch {
	case l.Undated:
		offset = "undated"
	case l.ClockOffset != nil && forPeople:
		offset = fmt.Sprintf("%+.1f s", *l.ClockOffset)
	case l.ClockOffset != nil:
		offset = strconv.FormatFloat(*l.ClockOffset, 'f', -1, 64)
	}
	return []string{last, strconv.FormatInt(l.BadReadings, 10), offset}
}

// MeshIsOff reports whether a node in reach goes by a time over a minute from now.
func (s Status) MeshIsOff(now time.Time) bool {
	return slices.ContainsFunc(s.Nodes, func(n Node) bool {
		return n.Reachable && n.Live != nil && n.Time != "" &&
			now.Sub(time.UnixMilli(n.health.Time)).Abs() > time.Minute
	})
}
