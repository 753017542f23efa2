package prediction

import (
	"time"

	"patchwork/dataset"
	"patchwork/gossip/wire"
)

// Times has the Unix time of each sample from a table, in microseconds. It is nil if the table had no dates.
type Times []int64

// NewTimes unpacks a scene's times.
func NewTimes(scene dataset.Scene) Times {
	if !scene.Dated {
		return nil
	}
	return scene.Timetable()
}

// Format spells the start of any sample's window as RFC 3339 in UTC, or as "" if it is not known.
func (t Times) Format(sample int64) string {
	switch {
	case sample < 0 || sample >= int64(len(t)):
		return wire.FormatSample(sample)
	case t[sample] == dataset.NoTime:
		return ""
	case t[sample]%1000 != 0:
		return time.UnixMicro(t[sample]).UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	return time.UnixMicro(t[sample]).UTC().Format("2006-01-02T15:04:05.000Z")
}
