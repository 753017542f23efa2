package report

import (
	"strings"
	"testing"
	"time"

	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/p2p"
	"patchwork/sink"
	"patchwork/topology"
)

func TestStatusShowsLinksClonesAndOtherVersions(t *testing.T) {
	set := sinktest.TableOf(t, 200, []string{"no", "yes"}, sinktest.Sensors(1, 1, 1, 1, 1))
	m := sinktest.New(t, set, kit.Plan{Edges: [][2]string{{"a", "b"}, {"a", "c"}, {"a", "d"}, {"d", "e"}}}).Manifest
	// Only a answers. It hears b, and the others not at all.
	a := wire.Status{Report: wire.Report{Links: topology.SetOf(1)}, Links: []wire.Link{
		{Slot: 1, MinRoundTrip: time.Second, RoundTrip: 2 * time.Second, Rate: 2500, BytesADay: 1.5e6},
		{Slot: 2, Trouble: wire.WarnVersion},
		{Slot: 3, Trouble: wire.WarnClone},
	}}
	status := NewStatus(sink.Survey{
		Manifest: m, Reached: topology.SetOf(0), Status: []*wire.StatusReply{{Node: a}, 4: nil},
		Reports: []*wire.Report{&a.Report, {Slot: 1}, 4: nil}, Errors: []error{4: p2p.ErrUnreachable},
	})
	var out strings.Builder
	sinktest.Must(t, Print(&out, Table, status.Header(), status.Nodes))
	sinktest.Must(t, Print(&out, Table, LinkHeader, status.Links()))
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	const want = `NODE STATE MODEL NEIGHBOURS SENT STORE WARNINGS
a up not trained 1 of 3 0.0 kB 0.0 kB
b out of reach not trained 0 of 1 0.0 kB 0.0 kB
c other version version
d down clone
e no answer
NODE NEIGHBOUR STATE DELAY RATE SENT A DAY
a c other version 0.0 kB
a d clone 0.0 kB
a b up 500 ms 20.0 kbit/s 1.5 MB`
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
