package relay

import (
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/topology"
)

// Sensor turns one node's readings into parcels. It is not safe for concurrent use, so a node uses it only in short
// jobs, which run one at a time and in order.
type Sensor struct {
	id wire.EncoderID
	// The encoder is read from table, or else from archived, which may be nil. It is nil until then, or if that fails.
	table, archived *wire.Entry
	encoder         learner.Encoder
	watch           *learner.Watch
	unknown         topology.Set
	// loaded is set on the node's goroutine once the encoder has been read, and fault if it could not be.
	loaded bool
	fault  error
}

// Installed returns the head and the sensor that a relay node answers with, or nil for what it lacks. The caller may
// use them only while the node has no job running.
func Installed(node *gossip.Node) (*Model, *Sensor) {
	r, ok := node.Protocol().(*relay)
	switch {
	case !ok:
		return nil, nil
	case r.server.sensor == nil || !r.server.sensor.loaded:
		return r.server.model, nil
	}
	return r.server.model, r.server.sensor
}

// Pack encodes some readings, marks those that are suspect, and returns the verdict on the last one. The parcel is
// empty if the sensor has no encoder for such readings.
func (s *Sensor) Pack(slot int, readings learner.Readings) (wire.Parcel, learner.Verdict) {
	parcel, last := wire.Parcel{Slot: slot}, learner.Healthy
	if s.encoder == nil {
		return parcel, last
	}
	readings = knownPart(readings, s.encoder, s.unknown)
	if !s.encoder.Fits(readings) {
		return parcel, last
	}
	parcel.Encoder, parcel.Data = s.id, s.encoder.Encode(readings)
	for row, verdict := range s.watch.Check(readings) {
		if verdict != learner.Healthy {
			parcel.Suspect.Add(row)
		}
		last = verdict
	}
	return parcel, last
}

// Parameters returns the number of weights in the sensor's encoder.
func (s *Sensor) Parameters() int { return s.encoder.Parameters() }

// load reads the encoder. It is no fault if both the table and the archive lack it, since a newer table may be on its
// way.
func (s *Sensor) load(store gossip.Store) error {
	t, err := readTable(store, s.table)
	c, found := t.column(s.id)
	if !found {
		c, found = readArchive(store, s.archived).column(s.id)
	}
	if !found {
		return err
	}
	s.encoder, err = learner.UnmarshalEncoder(c.Encoder)
	if err == nil {
		s.watch, s.unknown = s.encoder.Watch(), c.Unknown
	}
	return err
}

// loadSensor switches to the encoder that the installed head names for this node. It comes from the node's own table,
// which a replacement device gets from its neighbours. Readings that are played from now on queue behind the job that
// loads it, so none of them meets the old encoder.
func (s *server) loadSensor() {
	table := s.mesh.Held(wire.KindTable, s.mesh.Self())
	if s.model == nil || s.model.Head == nil || table == nil {
		return
	}
	self := s.mesh.Self()
	next := &Sensor{id: s.model.Encoder(self), table: table, archived: s.mesh.Held(wire.KindPart, self)}
	old := s.sensor
	tried := old != nil && old.table == next.table && old.archived == next.archived && old.fault == nil
	if old != nil && old.id == next.id && (old.loaded || tried) {
		return
	}
	s.sensor, s.verdict = next, learner.Healthy
	var err error
	load := func() { err = next.load(s.mesh.Store()) }
	s.mesh.Work(load, func() { next.loaded, next.fault = next.encoder != nil, err })
}

func (s *server) sensorWarnings() []wire.Warning {
	warn := func(code, cause string) []wire.Warning { return []wire.Warning{{Code: code, Cause: cause}} }
	switch {
	case s.sensor != nil && s.sensor.fault != nil:
		return []wire.Warning{wire.Warn(wire.WarnData, s.sensor.fault)}
	case len(s.suspects.names) > 0:
		return []wire.Warning{s.suspects.warning()}
	case s.drift:
		return warn(wire.WarnDrift, "most sensors read far from anything seen in training; "+
			"answers go on, but label the new conditions and train again")
	case s.verdict == learner.Stuck:
		return warn(wire.WarnStuck, "the reading has not changed for ten times its longest steady run in training, "+
			"so it counts as missing; check the sensor")
	case s.verdict == learner.OutOfRange:
		return warn(wire.WarnOutOfRange, "the reading is far outside the range seen in training, so it counts as "+
			"missing; check the sensor, and if it is sound, label the new conditions and train again")
	}
	return nil
}
