package live

import (
	"fmt"
	"time"

	"patchwork/daemon/live/journal"
	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// place returns the mesh's time for a reading that arrived at the given time. A reading's
// stamp is believed if the mesh's time bears it out, and corrected if it came from this
// device's own wrong clock.
func place(a journal.Arrival, arrived int64, settings *manifest.Live) (int64, error) {
	if a.Stamp == 0 {
		return arrived, nil
	}
	fits := func(age int64) bool { return age >= -wire.ClockTolerance && age <= settings.LateMS+settings.WindowMS }
	age, ownAge := arrived-a.Stamp, a.System-a.Stamp
	stampedHere := fits(ownAge) && (!fits(age) || max(ownAge, -ownAge) <= wire.ClockTolerance)
	switch {
	case stampedHere && isFarOff(a.System-arrived):
		return arrived - ownAge, nil
	case fits(age):
		return a.Stamp, nil
	case wire.Undated(arrived):
		return arrived, nil // The stamp is judged when the reading gets its true date.
	}
	advice := "set the sensor's clock, leave the time out, or raise late_ms"
	if age < 0 || looksLikeAZone(age) {
		advice = "set the sensor's clock or the mesh's zone, or map the field time to none"
	}
	return 0, fmt.Errorf("the reading bears the time %s, and it came at %s: %s",
		formatTime(a.Stamp), formatTime(arrived), advice)
}

// looksLikeAZone reports whether an age is within a minute of a whole number of half hours, up to a day.
func looksLikeAZone(age int64) bool {
	d := time.Duration(age) * time.Millisecond
	return d <= 24*time.Hour && (d-d.Round(30*time.Minute)).Abs() <= time.Minute
}
