package sink

import (
	"time"

	"patchwork/gossip/wire"
)

// A transfer goes in steps, and a cut link loses only the step in progress. These
// constants trade that loss against the round trip that each step costs.
const (
	// minStepBytes is about one live record. The first step of a contact is this small.
	minStepBytes = 256
	// A step should take half as long as the contact has lasted so far, but no less
	// than minStepTime. It grows to longStepTime, or to stepRoundTrips round trips if
	// that is longer.
	minStepTime    = 100 * time.Millisecond
	longStepTime   = 2 * time.Second
	stepRoundTrips = 4
	// maxGrowth caps a step, as a multiple of the call that it was estimated from. A link
	// may pass a short burst much faster than it carries a stream.
	maxGrowth = 64
)

// These trade how fresh a report is against the share of a slow link that polling takes.
const (
	// restPolls is how many times as long as a poll took the link rests after it.
	restPolls = 5
	maxRest   = 15 * time.Second
	// maxPollRoundTrips caps what a poll counts as, in round trips. A poll that took
	// longer met a busy processor, and not a slow link.
	maxPollRoundTrips = 8
	// dialRoundTrips is about how many round trips the call that opens a link takes.
	dialRoundTrips = 4
)

// A link is slow if a poll takes over slowPoll and a step is under slowStepBytes. Deflating
// replies is then worth a node's work.
const (
	slowPoll      = 50 * time.Millisecond
	slowStepBytes = 64 << 10
)

// pace is what the calls to one node have shown of the link to it. A contact is a run
// of calls with no failure between them.
type pace struct {
	inContact bool
	// began is when the contact's first call started, by the sink's clock.
	began time.Duration
	// step is how many bytes the next step of a transfer may move, and stepTime how
	// long that should take.
	step     int
	stepTime time.Duration
	// roundTrip is the time of the quickest call, and poll that of the last call for a
	// status. They outlast the contact.
	roundTrip, poll time.Duration
}

// observe takes in a call that moved so many bytes from start to end.
func (p *pace) observe(start, end time.Duration, bytes int, isPoll bool) {
	took := max(end-start, time.Microsecond)
	alone := took // without the dial
	if !p.inContact {
		p.inContact = true
		p.began = start
		p.step = minStepBytes
		p.roundTrip = took
		alone /= dialRoundTrips
	}
	p.roundTrip = min(p.roundTrip, took)
	if isPoll {
		p.poll = min(alone, maxPollRoundTrips*p.roundTrip)
	}

	// The estimate counts the delay as if it were time spent sending, so it errs low,
	// the more so for a small call. A quick call may therefore only raise the step.
	p.stepTime = min(max(minStepTime, (end-p.began)/2), max(longStepTime, stepRoundTrips*p.roundTrip))
	estimate := int(min(float64(bytes)*min(float64(p.stepTime)/float64(took), maxGrowth), wire.MaxPageBytes))
	if took > p.stepTime {
		p.step = max(minStepBytes, estimate, p.step/2)
	} else {
		p.step = max(p.step, estimate)
	}
}

// stepBytes returns how many bytes the next step may move.
func (p pace) stepBytes() int {
	if !p.inContact {
		return minStepBytes
	}
	return p.step
}

func (p pace) isSlow() bool { return p.poll > slowPoll && p.stepBytes() < slowStepBytes }

// rest returns how long to leave the link alone after a poll.
func (p pace) rest() time.Duration { return min(restPolls*p.poll, maxRest) }
