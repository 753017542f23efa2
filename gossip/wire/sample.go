package wire

import "time"

// The mesh's time is a count of milliseconds, and a live sample is the time at
// which its window starts. Where it lies says what kind it is, so the mark
// "undated" goes wherever the sample goes, and no label or true time can ever
// fall on an undated one.
const (
	// FirstDated is 2020-01-01. Rows of files lie below it, and so do the clocks
	// of devices that were never set.
	FirstDated int64 = 1_577_836_800_000
	// FirstUndated lies some 30,000 years ahead.
	FirstUndated int64 = 1e15
)

// Live reports whether a sample is a time window, and not a row of a file.
func Live(sample int64) bool { return sample >= FirstDated }

// Dated reports whether a sample or a time is Unix time.
func Dated(sample int64) bool { return sample >= FirstDated && sample < FirstUndated }

// Undated reports whether a sample or a time was counted without knowing the date.
func Undated(sample int64) bool { return sample >= FirstUndated }

// FormatSample spells a dated sample as RFC 3339 in UTC, and any other as "".
func FormatSample(sample int64) string {
	if !Dated(sample) {
		return ""
	}
	return time.UnixMilli(sample).UTC().Format("2006-01-02T15:04:05.000Z")
}

// ClockTolerance is how many milliseconds two clocks may differ by and still show the same time.
const ClockTolerance = 2000
