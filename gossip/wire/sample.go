package wire

import "time"

// The mesh's time is a count of milliseconds, and a live sample is the time at which its window starts. A sample's
// value says whether it is a row, a dated time or an undated time, so the mark "undated" goes wherever the sample goes,
// and no label or true time can ever fall on an undated one.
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

// EraLength is the length of an era, about 115 days. Undated time is divided into eras,
// and nodes that start to count take one that has not been used.
const EraLength int64 = 1e10

// Era returns the number of the era that an undated sample is in.
func Era(sample int64) int64 { return (sample - FirstUndated) / EraLength }

// EraStart returns the first sample of an era.
func EraStart(era int64) int64 { return FirstUndated + era*EraLength }

// Receipt returns the last sample of an era, which is no window. A node plays it once it has
// played all its readings of that era again under their true dates. The receipt travels as any
// sample does, and tells a sink to forget that node's part in the era.
func Receipt(era int64) int64 { return EraStart(era+1) - 1 }

// FormatSample spells a dated sample as RFC 3339 in UTC, and any other as "".
func FormatSample(sample int64) string {
	if !Dated(sample) {
		return ""
	}
	return time.UnixMilli(sample).UTC().Format("2006-01-02T15:04:05.000Z")
}

// ClockTolerance is how many milliseconds two clocks may differ by and still show the same time.
const ClockTolerance = 2000
