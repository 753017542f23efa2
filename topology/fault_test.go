package topology

import (
	"math"
	"testing"
)

// share returns how often event holds, over enough batches that its standard
// error is at most 0.0025 when they are independent.
func share(event func(batch int64) bool) float64 {
	const batches = 40000
	n := 0
	for batch := range int64(batches) {
		if event(batch) {
			n++
		}
	}
	return float64(n) / batches
}

func TestFaultRates(t *testing.T) {
	const p = 0.3
	points := GridPoints(16)
	draws := func(kind string, seed uint64) func(int64) Draw {
		return func(batch int64) Draw { return Fault{Kind: kind, Rate: p, Seed: seed}.Draw(batch, points) }
	}
	link, other := draws("link", 1), draws("link", 2)
	device, flicker, burst := draws("device", 1), draws("flicker", 1), draws("burst", 1)
	for _, c := range []struct {
		name  string
		want  float64
		event func(b int64) bool
	}{
		{"a link fails", p, func(b int64) bool { return !link(b).Link(0, 1, 2) }},
		{"the link to the sink fails", p, func(b int64) bool { return !link(b).Link(0, 1, Sink) }},
		{"both directions fail", p * p, func(b int64) bool { return !link(b).Link(0, 1, 2) && !link(b).Link(0, 2, 1) }},
		{"a link fails twice running", p * p, func(b int64) bool {
			return !link(b).Link(0, 1, 2) && !link(b+1).Link(0, 1, 2)
		}},
		{"a link fails under two seeds", p * p, func(b int64) bool {
			return !link(b).Link(0, 1, 2) && !other(b).Link(0, 1, 2)
		}},
		{"a link changes within a batch", 0, func(b int64) bool {
			return link(b).Link(0, 1, 2) != link(b).Link(3, 1, 2)
		}},
		{"a link fault silences a node to itself", 0, func(b int64) bool { return !link(b).Link(0, 1, 1) }},
		{"a link flickers off in two rounds", p * p, func(b int64) bool {
			return !flicker(b).Link(0, 1, 2) && !flicker(b).Link(1, 1, 2)
		}},
		{"a device fails", p, func(b int64) bool { return !device(b).Up(5) }},
		{"a device fails twice running", p * p, func(b int64) bool { return !device(b).Up(5) && !device(b+1).Up(5) }},
		{"two devices can talk", (1 - p) * (1 - p), func(b int64) bool { return device(b).Link(0, 5, 6) }},
		{"a device reaches the sink", 1 - p, func(b int64) bool { return device(b).Link(0, 5, Sink) }},
		{"a node is in a burst", p, func(b int64) bool { return !burst(b * BurstBatches).Up(5) }},
		{"a burst starts or ends", 2 * p * (1 - p) / BurstBatches, func(b int64) bool {
			return burst(b).Up(5) != burst(b+1).Up(5)
		}},
	} {
		fourSigma := 4 * math.Sqrt(c.want*(1-c.want)) / 200
		if got := share(c.event); math.Abs(got-c.want) > fourSigma {
			t.Errorf("%s in %.4f of batches, want %.4f", c.name, got, c.want)
		}
	}
}

func TestRatesOfNoneAndAll(t *testing.T) {
	points := GridPoints(4)
	for _, kind := range []string{"link", "device", "flicker", "burst", "region"} {
		for rate, want := range map[float64]bool{0: true, 1: false} {
			if got := (Fault{Kind: kind, Rate: rate}).Draw(-RegionBatches, points).Link(0, 0, Sink); got != want {
				t.Errorf("%s at rate %v: link up is %v", kind, rate, got)
			}
		}
	}
}

func TestRegionIsWipedOutAndRecovers(t *testing.T) {
	g, points := build(t, "grid", 49, 0)
	fault := Fault{Kind: "region", Rate: 0.4, Seed: 1}
	var ever Set
	for event := range int64(50) {
		down := fault.Draw(event*RegionBatches, points).down
		if down.Len() != 20 || len(g.Islands(down)) != 1 {
			t.Fatalf("wipe-out %d took %v, want 20 adjoining nodes", event, down)
		}
		ever.Merge(down)
		for age := int64(1); age < RegionBatches; age++ {
			next := fault.Draw(event*RegionBatches+age, points).down
			if !down.Covers(next) || down.Len()-next.Len() > 1 {
				t.Fatalf("recovery went from %v to %v", down, next)
			}
			down = next
		}
		if down.Len() != 0 {
			t.Fatalf("%v never recovered", down)
		}
	}
	if ever.Len() != 49 {
		t.Errorf("only %v were ever hit", ever)
	}
}

func TestTrace(t *testing.T) {
	fault := Fault{Kind: "trace", Trace: []Outage{
		{Node: 1, First: 2, Last: 3},
		{Node: 0, Link: true, To: 2, First: 3, Last: 4},
	}}
	if err := fault.Validate(3); err != nil {
		t.Fatal(err)
	}
	for batch := range int64(6) {
		d := fault.Draw(batch, GridPoints(3))
		if d.Up(1) != (batch < 2 || batch > 3) || d.Link(0, 0, 2) != (batch < 3 || batch > 4) || !d.Link(0, 2, 0) {
			t.Errorf("batch %d: %+v", batch, d)
		}
	}
}

func TestBadFaultsAreRefused(t *testing.T) {
	trace := func(o Outage) Fault { return Fault{Kind: "trace", Trace: []Outage{o}} }
	for _, fault := range []Fault{
		{Kind: "meteor"}, {Kind: "link", Rate: 30}, {Kind: "link", Rate: math.NaN()},
		{Rate: 0.5}, {Kind: "link", Trace: []Outage{{}}},
		trace(Outage{Node: 4}), trace(Outage{Link: true}), trace(Outage{Link: true, To: -2}), trace(Outage{First: 1}),
	} {
		if fault.Validate(4) == nil {
			t.Errorf("%+v passed", fault)
		}
	}
}

func BenchmarkLink(b *testing.B) {
	d := Fault{Kind: "link", Rate: 0.5}.Draw(0, GridPoints(16))
	for i := 0; b.Loop(); i++ {
		d.Link(0, i&15, i>>4&15)
	}
}
