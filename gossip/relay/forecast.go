package relay

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
	"patchwork/topology"
)

// forecastEncoder stands in a table for the encoder of a mesh that predicts its own sensors. That encoder has no
// weights, so it is the same on every node, and its name is all there is to it.
var (
	forecastEncoder   = []byte("forecast latents, format 1")
	forecastEncoderID = wire.EncoderIDOf(forecastEncoder)
)

// Pack encodes a node's readings for a forecaster. The parcel is empty if the model does not read that node.
func (m *Model) Pack(task *forecast.Task, slot int, readings learner.Readings) wire.Parcel {
	if m.Encoder(slot) != forecastEncoderID {
		return wire.Parcel{Slot: slot}
	}
	return wire.Parcel{Slot: slot, Encoder: forecastEncoderID, Data: task.Encode(slot, readings)}
}

// Estimate is [Model.Answer] for a forecaster. The speaker is the slot that answers, or [forecast.Everyone].
func (m *Model) Estimate(task *forecast.Task, speaker int, span wire.Span, parcels []wire.Parcel) wire.Answers {
	if m.Forecaster == nil || !m.Forecaster.Fits(task) {
		return wire.Answers{}
	}
	var heard topology.Set
	latents := make([][]byte, m.Forecaster.Slots())
	for _, parcel := range parcels {
		if m.Reads(parcel) && len(parcel.Data) == span.Count*task.PerNode*forecast.LatentBytes {
			latents[parcel.Slot] = parcel.Data
			heard.Add(parcel.Slot)
		}
	}
	moments := make([]forecast.Moment, span.Count)
	for row := range moments {
		moments[row] = task.Moment(span.First + int64(row))
	}
	answers := wire.Answers{Model: m.Hash, Heard: []topology.Set{heard}}
	for _, e := range m.Forecaster.Estimate(task, speaker, moments, latents) {
		estimate := wire.Estimate{Row: e.Row, Sensor: e.Sensor, Suspect: e.Suspect, Heard: topology.SetOf(e.Heard...)}
		if !math.IsNaN(float64(e.Reading)) {
			estimate.Reading = new(e.Reading)
		}
		estimate.Values = make([]float32, 0, 3*len(e.Intervals))
		for _, interval := range e.Intervals {
			estimate.Values = append(estimate.Values, interval.Value, interval.Low, interval.High)
		}
		answers.Estimates = append(answers.Estimates, estimate)
	}
	return answers
}

// suspects are those of a node's own sensors that their peers disputed at the latest sample at which it had a reading.
type suspects struct {
	sample int64
	names  []string
}

func (s *suspects) note(task *forecast.Task, self int, record wire.Record) {
	for _, e := range record.Answers.Estimates {
		sample := record.Span.First + int64(e.Row)
		// Undated samples have higher numbers than the dated ones that follow them.
		outdated := sample < s.sample && wire.Undated(sample) == wire.Undated(s.sample)
		if task.Slot(e.Sensor) != self || e.Reading == nil || outdated {
			continue
		}
		name := task.Column(e.Sensor).Name
		s.sample, s.names = sample, slices.DeleteFunc(s.names, func(other string) bool { return other == name })
		if e.Suspect {
			s.names = append(s.names, name)
		}
	}
}

func (s *suspects) warning() wire.Warning {
	return wire.Warn(wire.WarnSuspect, fmt.Errorf("suspect: %.120s keeps disagreeing with the sensors most like it, "+
		"so they stand in for it; check the sensor", strings.Join(slices.Sorted(slices.Values(s.names)), ", ")))
}
