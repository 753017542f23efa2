package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"patchwork/gossip/wire"
	"patchwork/manifest"
	"patchwork/p2p"
)

// Link is what a node has measured of its link to one neighbour. A zero figure has not
// been measured yet.
type Link struct {
	Node      string `json:"node"`
	Neighbour string `json:"neighbour"`
	// State is "up", "down", "clone", "other version" or "wrong key".
	State string `json:"state"`
	// DelayMS is one way, on an empty link. RoundTripMS includes the time spent in queues.
	DelayMS     float64 `json:"delay_ms"`
	RoundTripMS float64 `json:"round_trip_ms"`
	RateKbit    float64 `json:"rate_kbit"`
	// BytesADay is the pace at which the node has lately sent on the link, headers included.
	BytesADay int64 `json:"bytes_a_day"`
}

// The states of a link. Most of them are states of a node too.
const (
	stateUp           = "up"
	stateDown         = "down"
	stateClone        = "clone"
	stateOtherVersion = "other version"
	stateWrongKey     = "wrong key"
)

// LinkHeader goes with the cells of links.
var LinkHeader = []string{"node", "neighbour", "state", "delay", "rate", "sent a day"}

func kilobits(bytes int) float64 { return float64(bytes) * 8 / 1000 }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// newLinks describes the links of a node that has answered.
func newLinks(m *manifest.Manifest, slot int, status wire.Status) (links []Link) {
	for _, measured := range status.Links {
		if !m.Members().Has(measured.Slot) {
			continue
		}
		link := Link{
			Node: m.Nodes[slot].Name, Neighbour: m.Nodes[measured.Slot].Name, State: stateDown,
			DelayMS: milliseconds(measured.MinRoundTrip / 2), RoundTripMS: milliseconds(measured.RoundTrip),
			RateKbit: kilobits(measured.Rate), BytesADay: measured.BytesADay,
		}
		switch {
		case measured.Trouble == wire.WarnClone:
			link.State = stateClone
		case measured.Trouble == wire.WarnVersion:
			link.State = stateOtherVersion
		case measured.Trouble == wire.WarnWrongKey:
			link.State = stateWrongKey
		case status.Report.Links.Has(measured.Slot):
			link.State = stateUp
		}
		links = append(links, link)
	}
	return links
}

// Links returns the links of every node that answered. Those that need attention come first:
// the ones that are not up, and then the slowest.
func (s Status) Links() (links []Link) {
	for _, node := range s.Nodes {
		links = append(links, node.LinkMeasures...)
	}
	rank := func(l Link) float64 {
		if l.State != stateUp {
			return -1
		}
		return l.RateKbit
	}
	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(rank(a), rank(b)) })
	return links
}

// Cells implements Row.
func (l Link) Cells(forPeople bool) []string {
	if !forPeople {
		return []string{
			l.Node, l.Neighbour, l.State, strconv.FormatFloat(l.DelayMS, 'f', -1, 64),
			strconv.FormatFloat(l.RateKbit, 'f', -1, 64), strconv.FormatInt(l.BytesADay, 10),
		}
	}
	var delay, rate string
	switch {
	case l.DelayMS >= 1:
		delay = fmt.Sprintf("%.0f ms", l.DelayMS)
	case l.RoundTripMS > 0:
		delay = "<1 ms"
	}
	switch {
	case l.RateKbit >= kilobits(p2p.LocalRate):
		rate = fmt.Sprintf("%.0f+ Mbit/s", kilobits(p2p.LocalRate)/1000)
	case l.RateKbit >= 1000:
		rate = fmt.Sprintf("%.1f Mbit/s", l.RateKbit/1000)
	case l.RateKbit > 0:
		rate = fmt.Sprintf("%.1f kbit/s", l.RateKbit)
	}
	return []string{l.Node, l.Neighbour, l.State, delay, rate, Size(l.BytesADay)}
}
