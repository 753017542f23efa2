package journal

import (
	"cmp"

	"patchwork/internal/readings"
)

// unansweredKey is the note that has the stretch of samples which no model has read.
var unansweredKey = []byte("unanswered")

// Stretch is the samples from From up to but excluding To. The zero value is empty.
type Stretch struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
}

// Unanswered returns a stretch that covers the recorded samples which no model has read.
func (j *Journal) Unanswered() Stretch {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unanswered
}

// LeaveUnanswered takes note that no model has read a recorded sample.
func (j *Journal) LeaveUnanswered(sample int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unanswered = Stretch{From: min(cmp.Or(j.unanswered.From, sample), sample), To: max(j.unanswered.To, sample+1)}
	j.unansweredDue = true
}

// Answered takes note that the samples before one have been answered.
func (j *Journal) Answered(before int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unanswered.From, j.unansweredDue = max(j.unanswered.From, before), true
	if j.unanswered.From >= j.unanswered.To {
		j.unanswered = Stretch{}
	}
}

// ReadFrom is [Journal.Read] for the first so many samples from one on.
func (j *Journal) ReadFrom(first int64, limit, lookback int, window int64) ([]int64, readings.Readings, error) {
	wanted := func(sample int64) bool { return sample >= first }
	return j.read(max(0, first-int64(lookback)*window), limit, wanted, lookback, window)
}
