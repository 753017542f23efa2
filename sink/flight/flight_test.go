package flight

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"patchwork/dataset/sample"
	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

func fly(t testing.TB, s *sink.Sink, plan Plan) Log {
	t.Helper()
	var before Log
	log, err := Fly(t.Context(), s, plan, func(log Log) {
		for slot := range log.Linked.All() {
			if log.At.Distance(s.Folder.Manifest.Nodes[slot].At) > plan.Range {
				t.Errorf("at %v the drone has a link to node %d", log.At, slot)
			}
		}
		if log.Seconds > 0 && log.At.Distance(before.At) > (log.Seconds-before.Seconds)*plan.Speed+1e-6 {
			t.Errorf("the drone jumped from %v to %v", before.At, log.At)
		}
		before = log
	})
	sinktest.Must(t, err)
	if log.Linked.Len() > 0 {
		t.Errorf("the drone landed with links to %v", log.Linked)
	}
	return log
}

func TestFlights(t *testing.T) {
	const records, samples = 20, 2 * 20 * wire.MaxSpan
	mesh := sinktest.New(t, sinktest.Table(t, []string{"no", "yes"}, sinktest.Sensors(1, 1, 1, 1)), kit.Plan{})
	mesh.Stock(0, 0, wire.MaxSpan, records, wire.MaxSpan)
	mesh.Stock(3, samples/2, wire.MaxSpan, records, wire.MaxSpan)
	plain, survivors := mesh.Start(0, 3).Sink(), topology.SetOf(0, 3)
	sinktest.Collect(t, plain)
	want := sinktest.Held(t, plain)

	t.Run("a sweep drains everything, at any range and loss", func(t *testing.T) {
		for _, radio := range []struct{ reach, loss float64 }{{0.001, 0}, {0.75, 0}, {50, 0}, {0.75, 0.7}} {
			s, plan := mesh.Sink(), NewPlan(mesh.Manifest, radio.reach)
			plan.Loss = radio.loss
			log := fly(t, s, plan)
			if !log.Drained.Equal(survivors) || log.Dialled.Len() != 4 || len(log.Cut) > 0 ||
				log.Samples() != samples || !reflect.DeepEqual(sinktest.Held(t, s), want) {
				t.Errorf("%+v: drained %v of %v, cut %v, %d samples",
					radio, log.Drained, log.Dialled, log.Cut, log.Samples())
			}
			if again := fly(t, s, plan); again.Samples() != 0 || again.Bytes > log.Bytes/100 {
				t.Errorf("%+v: a second flight moved %d bytes, after %d", radio, again.Bytes, log.Bytes)
			}
		}
	})

	t.Run("a pass carries what fits, newest first, and the next goes on", func(t *testing.T) {
		// Only node 0 comes in range, and for one second.
		route := []topology.Point{{X: 0, Y: -1}, {X: 0, Y: 0.2}, {X: -1, Y: 0.2}}
		s, plan := mesh.Sink(), Plan{Route: route, Range: 0.25, Speed: 0.6, Bandwidth: 150e3}
		passes := 1
		for log := fly(t, s, plan); log.Drained.Len() == 0; log = fly(t, s, plan) {
			held := sinktest.Held(t, s)
			passes++
			if log.Bytes > 150e3 || log.Samples() == 0 || !errors.Is(log.Cut[0], errOutOfRange) ||
				!log.Dialled.Equal(topology.SetOf(0)) || math.Abs(log.Seconds-2.2/0.6) > 1e-6 ||
				!reflect.DeepEqual(held, want[samples/2-len(held):samples/2]) {
				t.Fatalf("a pass ended with %d samples held, and %+v", len(held), log)
			}
		}
		if passes < 3 || !reflect.DeepEqual(sinktest.Held(t, s), want[:samples/2]) {
			t.Errorf("%d passes did not bring exactly what node 0 has", passes)
		}
	})

	t.Run("a pass with a slow radio still brings answers", func(t *testing.T) {
		// Node 0 is in range for half a second, which carries a fortieth of one record.
		route := []topology.Point{{X: -1, Y: 0}, {X: 0, Y: 0}, {X: 0, Y: -1}}
		s, plan := mesh.Sink(), Plan{Route: route, Range: 0.4, Speed: 1.6, Bandwidth: 1000}
		for pass, total := 0, int64(0); pass < 3; pass++ {
			log := fly(t, s, plan)
			total += log.Samples()
			if log.Samples() == 0 || !reflect.DeepEqual(sinktest.Held(t, s), want[samples/2-total:samples/2]) {
				t.Fatalf("pass %d brought %d samples, or not the newest", pass, log.Samples())
			}
		}
	})

	t.Run("a flight that meets nobody says why", func(t *testing.T) {
		for words, at := range map[string]topology.Point{"raise `range`": {X: 9}, "patchwork up": {X: 1}} {
			plan := NewPlan(mesh.Manifest, 0.3)
			plan.Route = []topology.Point{at}
			_, err := Fly(t.Context(), mesh.Sink(), plan, func(Log) {})
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("at %v: %v, want %q", at, err, words)
			}
		}
	})
}

func TestASweepPassesEveryNode(t *testing.T) {
	for _, kind := range topology.Kinds() {
		for _, count := range []int{2, 7, 16, 196} {
			_, nodes, err := topology.Build(kind, count, 1)
			sinktest.Must(t, err)
			for _, reach := range []float64{1e-6, 0.1, 0.5, 0.75, 1, 3, 1e6} {
				route := Sweep(nodes, reach)
				for _, node := range nodes {
					isNear := func(p topology.Point) bool { return p.Distance(node) < 0.71*reach }
					if !slices.ContainsFunc(route, isNear) {
						t.Fatalf("%s of %d at range %g: no waypoint near %v", kind, count, reach, node)
					}
				}
			}
		}
	}
}

func TestBadPlansNameTheirSetting(t *testing.T) {
	for flag, spoil := range map[string]func(*Plan){
		"`range":     func(p *Plan) { p.Range = 0 },
		"`speed":     func(p *Plan) { p.Speed = math.NaN() },
		"`loss":      func(p *Plan) { p.Loss = 1 },
		"`hover":     func(p *Plan) { p.Hover = -1 },
		"`bandwidth": func(p *Plan) { p.Bandwidth = math.Inf(1) },
		"waypoint":   func(p *Plan) { p.Route = nil },
	} {
		plan := Plan{Route: []topology.Point{{}}, Range: 1, Speed: 1, Bandwidth: DefaultBandwidth}
		spoil(&plan)
		if plan.Validate() == nil || !strings.Contains(plan.Validate().Error(), flag) {
			t.Errorf("%s: %v", flag, plan.Validate())
		}
	}
}

func TestReadRoute(t *testing.T) {
	good := []topology.Point{{X: 0, Y: 1.5}, {X: -2, Y: 3}}
	for text, want := range map[string][]topology.Point{
		"x,y\n0,1.5\n-2,3\n": good, "# north lane\n0,1.5\n-2,3\n": good, "Y;X\n1,5;0\n3;-2\n": good,
		"": nil, "x,y\n": nil, "0,1\n2\n": nil, "0,1\n2,east\n": nil, "0,1e300\n": nil,
	} {
		path := filepath.Join(t.TempDir(), "route.csv")
		sinktest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		if got, err := ReadRoute(path); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
}

// BenchmarkSecondFlight counts the socket bytes of a flight over eight lone survivors
// of sixteen, each with 10,240 samples, and of the flights after it.
func BenchmarkSecondFlight(b *testing.B) {
	mesh, survivors := sinktest.New(b, sample.Load(), kit.Plan{}), []int{0, 2, 5, 7, 8, 10, 13, 15}
	for _, slot := range survivors {
		mesh.Stock(slot, int64(slot)<<20, wire.MaxSpan, 20, wire.MaxSpan)
	}
	s, plan := mesh.Start(survivors...).Sink(), NewPlan(mesh.Manifest, 0.75)
	traffic := func() float64 {
		sent, received := s.Traffic()
		return float64(sent + received)
	}
	fly(b, s, plan)
	first := traffic()
	for b.Loop() {
		fly(b, s, plan)
	}
	b.ReportMetric(first, "first-bytes")
	b.ReportMetric((traffic()-first)/float64(b.N), "second-bytes")
}
