package relay

import (
	"slices"

	"patchwork/gossip/wire"
	"patchwork/learner"
)

// Sensor turns this node's readings into parcels. Only short jobs use it.
type Sensor struct {
	id      wire.EncoderID
	encoder learner.Encoder
	watch   *learner.Watch
}

// loadSensor picks the encoder that the installed head names for this node. It
// comes from the node's own table, which a replacement gets from its neighbours.
func (r *relay) loadSensor() {
	if r.model == nil || r.sensor != nil && r.sensor.id == r.model.Encoder(r.n.Self()) {
		return
	}
	r.sensor, r.verdict = nil, learner.Healthy
	id := r.model.Encoder(r.n.Self())
	t, err := readTable(r.n.Store(), r.n.Held(wire.KindTable, r.n.Self()))
	if column, found := t.column(id); found {
		var encoder learner.Encoder
		if encoder, err = learner.UnmarshalEncoder(column.Encoder); err == nil {
			r.sensor = &Sensor{id: id, encoder: encoder, watch: encoder.Watch()}
		}
	}
	if err != nil {
		r.dataFault = err
	}
}

// Pack encodes a span's readings, and says what it makes of the last one.
func (s *Sensor) Pack(slot int, readings learner.Readings) (wire.Parcel, learner.Verdict) {
	parcel := wire.Parcel{Slot: slot, Encoder: s.id, Data: slices.Clone(s.encoder.Encode(readings))}
	last := learner.Healthy
	for row, verdict := range s.watch.Check(readings) {
		if last = verdict; verdict != learner.Healthy {
			parcel.Suspect.Add(row)
		}
	}
	return parcel, last
}

func (r *relay) sensorWarnings() []wire.Warning {
	switch {
	case r.drift:
		return []wire.Warning{{Code: wire.WarnDrift, Cause: "most sensors read far from anything seen in training; answers go on, but label the new conditions and train again"}}
	case r.verdict == learner.Stuck:
		return []wire.Warning{{Code: wire.WarnStuck, Cause: "the reading has not changed for ten times its longest steady run in training, so it counts as missing; check the sensor"}}
	case r.verdict == learner.OutOfRange:
		return []wire.Warning{{Code: wire.WarnOutOfRange, Cause: "the reading is far outside the range seen in training, so it counts as missing; check the sensor"}}
	}
	return nil
}

// Parameters returns the number of weights in the sensor's encoder.
func (s *Sensor) Parameters() int { return s.encoder.Parameters() }
