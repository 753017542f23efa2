package forecast

import (
	"encoding/json"
	"errors"
	"slices"

	"patchwork/learner"
)

// maxSize caps every size that a head's file declares.
const maxSize = 1 << 15

var errDamaged = errors.New("the forecaster's file does not match its shape, or holds absurd numbers: train again")

// shape is the metadata of a head's file.
type shape struct {
	PerNode, Hidden int
	Ahead           []int
	Daily, Weekly   bool
	// Peers has the number of each sensor's peers.
	Peers []int
}

// tensors returns where each number of the head's file lives, by tensor. It leaves out the peers' sensors.
func (h *Head) tensors() map[string][]*float32 {
	var units, stretches, weights []*float32
	each := func(list *[]*float32, values []float32) {
		for i := range values {
			*list = append(*list, &values[i])
		}
	}
	each(&stretches, h.stretches)
	each(&weights, h.weights[:h.netWeights])
	for sensor := range h.profiles {
		p := &h.profiles[sensor]
		units = append(units, &p.mean, &p.spread, &p.knee)
		if len(p.moves) == 0 {
			continue
		}
		weights = append(weights, &p.step, &p.gap)
		each(&weights, p.moves)
		each(&weights, h.identity(h.weights, sensor))
		each(&weights, h.attention(h.weights, sensor))
		for i := range p.peers {
			w := &p.peers[i].witness
			weights = append(weights, &p.peers[i].likeness, &p.peers[i].gain, &p.peers[i].offset,
				&w.offset, &w.slope, &w.low, &w.high,
				&w.usual.least, &w.usual.lower, &w.usual.upper, &w.usual.most)
		}
	}
	return map[string][]*float32{"units": units, "stretches": stretches, "weights": weights}
}

// Marshal returns the head as a model file, with its weights rounded to float16. Equal heads give equal bytes.
func (h *Head) Marshal() []byte {
	s := shape{PerNode: h.perNode, Hidden: h.hidden, Ahead: h.ahead, Daily: h.calendar.daily, Weekly: h.calendar.weekly}
	tensors := map[string][]float32{}
	for _, p := range h.profiles {
		s.Peers = append(s.Peers, len(p.peers))
		for _, peer := range p.peers {
			tensors["peers"] = append(tensors["peers"], float32(peer.sensor))
		}
	}
	for name, numbers := range h.tensors() {
		for _, number := range numbers {
			tensors[name] = append(tensors[name], *number)
		}
	}
	learner.Widen(tensors["weights"], learner.Halve(nil, tensors["weights"]))
	text, _ := json.Marshal(s) // Numbers and booleans cannot fail.
	return learner.MarshalModel(map[string]string{"kind": "forecaster", "shape": string(text)}, tensors)
}

// UnmarshalHead undoes Marshal. It refuses shapes and weights that no training gives.
func UnmarshalHead(data []byte) (*Head, error) {
	meta, tensors, err := learner.UnmarshalModel(data)
	if err != nil {
		return nil, err
	}
	var s shape
	err = json.Unmarshal([]byte(meta["shape"]), &s)
	if err != nil || !s.fits(tensors) {
		return nil, errDamaged
	}
	h := &Head{perNode: s.PerNode, hidden: s.Hidden, ahead: s.Ahead, calendar: calendar{s.Daily, s.Weekly}}
	h.profiles = make([]profile, len(s.Peers))
	peers := tensors["peers"]
	for sensor, count := range s.Peers {
		p := &h.profiles[sensor]
		for _, other := range peers[:count] {
			p.peers = append(p.peers, peer{sensor: int(other)})
		}
		peers = peers[count:]
		if tensors["units"][3*sensor+1] > 0 {
			p.moves = make([]float32, len(s.Ahead))
		}
	}
	h.allocate()
	for name, numbers := range h.tensors() {
		if len(numbers) != len(tensors[name]) {
			return nil, errDamaged
		}
		for i, number := range numbers {
			*number = tensors[name][i]
		}
	}
	if slices.ContainsFunc(h.profiles, func(p profile) bool { return p.known() && p.step <= 0 }) {
		return nil, errDamaged
	}
	h.updateShares()
	return h, nil
}

// fits checks all that must hold before anything is allocated for a head.
func (s shape) fits(tensors map[string][]float32) bool {
	sizes := []int{s.PerNode, s.Hidden, len(s.Ahead), len(s.Peers)}
	if slices.Min(sizes) < 1 || slices.Max(sizes) > maxSize || len(s.Peers)%s.PerNode != 0 {
		return false
	}
	peers := 0
	for _, count := range s.Peers {
		peers += count
	}
	isStranger := func(sensor float32) bool { return !(sensor >= 0 && sensor < float32(len(s.Peers))) }
	switch {
	case slices.Min(s.Peers) < 0 || slices.Max(s.Peers) > maxPeers || peers != len(tensors["peers"]):
		return false
	case slices.ContainsFunc(tensors["peers"], isStranger) || len(tensors["units"]) != 3*len(s.Peers):
		return false
	case int64(s.Hidden)*int64(s.Hidden+len(s.Ahead)) > int64(len(tensors["weights"])):
		return false
	}
	return learner.Sane(tensors["weights"]) && learner.Sane(tensors["stretches"]) && learner.Finite(tensors["units"])
}
