package input

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A time with no zone, in a mesh that has none, is either a device's local time or a
// time in UTC, perhaps from a history. A local clock is ahead of UTC by some zone's
// offset and keeps pace with the arrivals, while a history runs faster. These constants
// tell the two apart.
const (
	// zoneSlack is how far from a zone's offset a local clock may be. More would suit
	// worse clocks, and take more histories for one at first.
	zoneSlack = 30 * time.Second
	// A clock's pace is judged each time that it has moved by paceSpan. It keeps pace
	// if its lead has changed by no more than paceSlack, which allows for whole seconds.
	paceSpan  = 3 * time.Second
	paceSlack = 1500 * time.Millisecond
	// maxClocks caps the topics whose clocks are followed.
	maxClocks = 256
)

// oddZones are the offsets in use that are not whole hours, in minutes.
var oddZones = []int{-570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825}

// zoneNear returns the offset of a zone whose clocks have about this lead on UTC.
func zoneNear(lead time.Duration) (offset time.Duration, ok bool) {
	offset = lead.Round(15 * time.Minute)
	whole := offset%time.Hour == 0 && offset >= -12*time.Hour && offset <= 14*time.Hour
	inUse := whole || slices.Contains(oddZones, int(offset.Minutes()))
	return offset, inUse && (lead-offset).Abs() <= zoneSlack
}

// deviceClocks finds each topic's offset from UTC. It is safe for concurrent use.
type deviceClocks struct {
	memory  *memory
	mu      sync.Mutex
	byTopic map[string]*deviceClock
}

type deviceClock struct {
	// guess is the offset that the first message suggested. It is dropped once the
	// clock's pace has been judged.
	guess time.Duration
	// shown is what the clock showed when its pace was last judged, and lead how far
	// that was ahead of the arrival.
	shown time.Time
	lead  time.Duration
	// paced says that it kept pace then.
	paced bool
}

func newDeviceClocks(memory *memory) *deviceClocks {
	return &deviceClocks{memory: memory, byTopic: map[string]*deviceClock{}}
}

// toUTC returns the time that a message means by what its device's clock showed. Late
// is the age up to which the mesh would also accept that as a time in UTC.
func (d *deviceClocks) toUTC(m received, shown time.Time, late time.Duration) (time.Time, error) {
	guess := time.Duration(0)
	if m.age == fresh {
		guess = d.follow(m.Topic, shown, shown.Sub(m.Arrived))
	}
	offset, known := d.memory.read().Offsets[m.Topic]
	switch {
	case known:
		return shown.Add(-offset), nil
	case guess < 0 && -guess <= late:
		return time.Time{}, fmt.Errorf("%s may be local time, or %v old: give the mesh a zone, or put one in the time",
			shown.Format(time.DateTime), -guess)
	}
	return shown.Add(-guess), nil
}

// follow notes what a topic's clock shows, and returns the guess that stands for it.
func (d *deviceClocks) follow(topic string, shown time.Time, lead time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	offset, isZone := zoneNear(lead)
	clock := d.byTopic[topic]
	switch {
	case clock == nil:
		if len(d.byTopic) >= maxClocks {
			clear(d.byTopic)
		}
		clock = &deviceClock{shown: shown, lead: lead}
		if isZone {
			clock.guess = offset
		}
		d.byTopic[topic] = clock
	case shown.Sub(clock.shown).Abs() >= paceSpan:
		// A clock also keeps pace across the start or end of summer time, when it moves by
		// an hour.
		moved := (lead - clock.lead).Abs()
		seasonal := (moved-time.Hour).Abs() <= paceSlack && clock.paced
		paced := isZone && moved <= paceSlack
		if paced || (isZone && seasonal) {
			d.remember(topic, offset)
		}
		*clock = deviceClock{shown: shown, lead: lead, paced: paced}
	}
	return clock.guess
}

func (d *deviceClocks) remember(topic string, offset time.Duration) {
	d.memory.update(func(l *learned) {
		held, known := l.Offsets[topic]
		if held == offset || (!known && len(l.Offsets) >= maxClocks) {
			return
		}
		offsets := map[string]time.Duration{}
		maps.Copy(offsets, l.Offsets)
		offsets[topic] = offset
		l.Offsets = offsets
	})
}
