// Package flight carries a sink over the field on a simulated drone. The daemons
// and the transfers are real; the drone's position, its clock and its radio are
// not. Each message takes simulated time, during which the drone flies on, and one
// that has not ended when its node goes out of range is lost.
//
// The package reads no wall clock, and leaves what to transfer to package sink.
package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"patchwork/manifest"
	"patchwork/sink"
	"patchwork/sink/collection"
	"patchwork/topology"
)

const (
	// DefaultSpeed is 10 m/s where sensors stand 20 m apart.
	DefaultSpeed = 0.5
	// DefaultBandwidth is what Wi-Fi carries near the end of its range.
	DefaultBandwidth = 1e6
	// MaxLoss leaves a transfer some chance to end.
	MaxLoss = 0.9

	// dialSeconds is the time to open a link, and messageSeconds what a message takes
	// besides its bytes.
	dialSeconds    = 0.1
	messageSeconds = 0.005
	// A lost message is sent again after resendSeconds, and the link breaks when it
	// has been lost sendTries times.
	resendSeconds = 0.2
	sendTries     = 4
)

var (
	errOutOfRange = errors.New("the node went out of range")
	errLinkLost   = errors.New("the link broke")
)

// Plan is a flight to be flown. Distances are in grid spacings and times in simulated seconds.
type Plan struct {
	Route        []topology.Point
	Range, Speed float64
	// Hover is the longest that the drone waits at a waypoint for the nodes in range
	// to finish. It may be infinite.
	Hover float64
	// Bandwidth is in bytes a second, and Loss the share of messages lost.
	Bandwidth, Loss float64
	// Seed decides which are lost.
	Seed uint64
}

// NewPlan returns the default flight: a sweep that leaves no node before it is drained.
func NewPlan(m *manifest.Manifest, radioRange float64) Plan {
	return Plan{
		Route: Sweep(positions(m), radioRange), Range: radioRange,
		Speed: DefaultSpeed, Hover: math.Inf(1), Bandwidth: DefaultBandwidth,
	}
}

// positions returns where the members are.
func positions(m *manifest.Manifest) (points []topology.Point) {
	for slot := range m.Members().All() {
		points = append(points, m.Nodes[slot].At)
	}
	return points
}

// Validate names the setting that is wrong, if one is.
func (p Plan) Validate() error {
	within := func(value, low, high float64) bool { return value >= low && value <= high }
	switch {
	case !within(p.Range, 1e-6, maxCoordinate):
		return fmt.Errorf("`range %g`: give the radio's reach in grid spacings, "+
			"above 0 and up to a million, such as 0.75", p.Range)
	case !within(p.Speed, 1e-3, 1e3):
		return fmt.Errorf("`speed %g`: give 0.001 to 1000 grid spacings a second", p.Speed)
	case !within(p.Bandwidth, 10, 1e12):
		return fmt.Errorf("`bandwidth %g`: give 10 to 1e12 bytes a second", p.Bandwidth)
	case !within(p.Loss, 0, MaxLoss):
		return fmt.Errorf("`loss %g`: give a share from 0 to %g", p.Loss, MaxLoss)
	case !(p.Hover >= 0):
		return fmt.Errorf("`hover %g`: give 0 or more seconds", p.Hover)
	case len(p.Route) == 0:
		return errors.New("the route has no waypoint")
	}
	return nil
}

// Log is how a flight stands, or how it ended.
type Log struct {
	At      topology.Point
	Seconds float64
	// Done is the share of the waypoints that it has passed.
	Done float64
	// Linked are the nodes to which it has a link now.
	Linked topology.Set
	// Dialled are the nodes that have been in range long enough to be called. Of
	// those, Reached answered, and of those, Drained gave all that they had.
	Dialled, Reached, Drained topology.Set
	// Haul's Cut has the nodes that were reached and not drained.
	sink.Haul
	// Bytes counts the messages that arrived, both ways.
	Bytes int64
}

type flight struct {
	drone
	sink *sink.Sink
	rng  *rand.Rand
	log  Log
	// served are the nodes in range that the drone will not call again on this pass.
	served topology.Set
	// peer is the node that the radio is talking to.
	peer topology.Point
	// silences has, by slot, why a node did not reply although the radio reached it.
	silences map[int]error
}

// Fly flies a plan, and tells watch of each move. The log's sets are never changed
// in place, so watch may keep them. Nothing else may use the sink meanwhile. It is
// an error if no node answers, or if every transfer fails.
func Fly(ctx context.Context, s *sink.Sink, plan Plan, watch func(Log)) (Log, error) {
	if err := plan.Validate(); err != nil {
		return Log{}, err
	}
	f := &flight{drone: drone{Plan: plan, at: plan.Route[0]}, sink: s, rng: rand.New(rand.NewPCG(plan.Seed, 0))}
	f.log.Haul = sink.NewHaul()
	f.silences = map[int]error{}
	f.moved = func() {
		f.dropLinks()
		f.log.At, f.log.Seconds, f.log.Done = f.at, f.seconds, float64(f.next)/float64(len(f.Route))
		watch(f.log)
	}
	s.Radio = f
	defer func() { s.Radio = nil }()

	f.moved()
	for !f.landed() {
		slot, found := f.nearestUnserved()
		if !found {
			f.cruise(positions(s.Folder.Manifest))
		} else if err := f.serve(ctx, slot); err != nil {
			return f.log, err
		}
	}
	f.moved()
	return f.log, f.failure()
}

// failure says why a flight that has landed was of no use. A transfer that the radio cut
// short is no failure, since that is what the plan asked for.
func (f *flight) failure() error {
	m := f.sink.Folder.Manifest
	if f.log.Reached.Len() == 0 && len(f.silences) == 0 {
		return errors.New("no node was in range for long enough to answer: " +
			"raise `range` or `bandwidth`, lower `speed` or change the route")
	}
	if f.log.Reached.Len() == 0 {
		survey := sink.Survey{Manifest: m}
		for slot := range m.Nodes {
			survey.Errors = append(survey.Errors, f.silences[slot])
		}
		return survey.Err()
	}
	var failure error
	for slot := range f.log.Reached.All() {
		err := f.log.Cut[slot]
		if err == nil || isRadioError(err) {
			return nil
		}
		failure = fmt.Errorf("every transfer failed: %s: %w", m.Nodes[slot].Name, err)
	}
	return failure
}

func isRadioError(err error) bool {
	return errors.Is(err, errOutOfRange) || errors.Is(err, errLinkLost)
}

func (f *flight) place(slot int) topology.Point { return f.sink.Folder.Manifest.Nodes[slot].At }

// dropLinks hangs up on the nodes that are left behind.
func (f *flight) dropLinks() {
	for slot := range f.served.Union(f.log.Linked).All() {
		if !f.reaches(f.place(slot)) {
			f.served.Remove(slot)
			f.hangup(slot)
		}
	}
}

func (f *flight) hangup(slot int) {
	f.sink.Hangup(slot)
	f.log.Linked = f.log.Linked.Minus(topology.SetOf(slot))
}

func (f *flight) nearestUnserved() (nearest int, found bool) {
	for slot := range f.sink.Folder.Manifest.Members().Minus(f.served).All() {
		at := f.place(slot)
		if f.reaches(at) && (!found || f.at.Distance(at) < f.at.Distance(f.place(nearest))) {
			nearest, found = slot, true
		}
	}
	return nearest, found
}

// serve makes one contact with a node. Its error ends the flight.
func (f *flight) serve(ctx context.Context, slot int) error {
	only := topology.SetOf(slot)
	f.peer = f.place(slot)
	if !f.transmit(dialSeconds, f.peer) {
		return nil
	}
	f.log.Dialled = f.log.Dialled.Union(only)
	err := f.pull(ctx, slot)
	switch {
	case ctx.Err() != nil, errors.As(err, new(collection.Error)):
		return cmp.Or(ctx.Err(), err)
	case err == nil:
		f.log.Drained = f.log.Drained.Union(only)
		delete(f.log.Cut, slot)
	default:
		f.hangup(slot)
		if f.log.Reached.Minus(f.log.Drained).Has(slot) {
			f.log.Cut[slot] = err
		}
	}
	if f.reaches(f.peer) && !errors.Is(err, errLinkLost) {
		f.served.Add(slot)
	}
	return nil
}

// pull takes what it can from a node, and notes whether the node replied.
func (f *flight) pull(ctx context.Context, slot int) error {
	only := topology.SetOf(slot)
	stored := func(receipt sink.Receipt) { f.log.Add(slot, receipt) }
	replied, err := f.sink.PullNewest(ctx, slot, stored)
	if !replied {
		if !isRadioError(err) {
			f.silences[slot] = err
		}
		return err
	}
	f.log.Reached = f.log.Reached.Union(only)
	if err != nil {
		return err
	}
	f.log.Linked = f.log.Linked.Union(only)
	survey, silence := f.sink.Refresh(ctx, only)
	if silence != nil {
		return cmp.Or(cmp.Or(survey.Errors...), silence)
	}
	return f.sink.Pull(ctx, slot, survey.Status[slot], stored)
}

// Now implements [sink.Radio].
func (f *flight) Now() time.Duration { return time.Duration(f.seconds * float64(time.Second)) }

// Send implements [sink.Radio].
func (f *flight) Send(bytes int) error {
	seconds := messageSeconds + float64(bytes)/f.Bandwidth
	for range sendTries {
		if !f.transmit(seconds, f.peer) {
			return errOutOfRange
		}
		if f.rng.Float64() >= f.Loss {
			f.log.Bytes += int64(bytes)
			return nil
		}
		if !f.transmit(resendSeconds, f.peer) {
			return errOutOfRange
		}
	}
	return errLinkLost
}
