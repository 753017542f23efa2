package relay_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"patchwork/gossip"
	"patchwork/gossip/memnet"
	"patchwork/gossip/relay"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/learner/forecast"
)

const (
	// firstWindow is the first live sample of these stories. A window lasts a second.
	firstWindow = wire.FirstDated + 1000
	// sensedPast is how many earlier windows come with a reading.
	sensedPast = forecast.Past - 1
)

// temperature is what a station truly reads in a window: a swell that all share, and a little noise.
func temperature(slot, window int) float32 {
	noise := rand.New(rand.NewPCG(uint64(window), uint64(slot))).NormFloat64()
	return float32(20 + float64(slot) + 4*math.Sin(float64(window)/7) + 2*math.Sin(float64(window)/61) + 0.2*noise)
}

// diary is a station's recorded readings. Jobs read it only while the story waits for them.
type diary struct {
	samples []int64
	values  []float32
}

func (d *diary) Examples() ([]int64, learner.Readings, error) {
	return slices.Clone(d.samples), learner.Readings{Width: 1, Values: slices.Clone(d.values)}, nil
}

func (d *diary) Labels([]int64) ([]float32, []bool, error) {
	return nil, nil, errors.New("a mesh with no labels has asked for some")
}

// yard is a live mesh with no labels and no operator.
type yard struct {
	*mesh
	diaries []*diary
	window  int
	// bias is added to what a station reads.
	bias func(slot int) float32
}

func newYard(t testing.TB, nodes int, weather memnet.Weather) *yard {
	task := &forecast.Task{
		PerNode: 1, Ahead: []int{0, 2},
		Moment: func(sample int64) forecast.Moment { return forecast.Moment{Window: sample / 1000} },
	}
	y, configs := &yard{bias: func(int) float32 { return 0 }}, meshConfigs(t, "grid", nodes)
	for slot := range configs {
		task.Columns = append(task.Columns, []forecast.Column{{Name: fmt.Sprint("t", slot), Predicted: true}})
		y.diaries = append(y.diaries, new(diary))
		recipe := learner.Recipe{Nodes: nodes, Latent: forecast.LatentBytes, Effort: 0.3, Seed: 1}
		configs[slot].Method, configs[slot].Data = relay.Method{Recipe: recipe, Forecast: task}, y.diaries[slot]
	}
	y.mesh = &mesh{Net: memnet.New(configs, weather, 1), t: t, graph: configs[0].Graph}
	y.wait(3 * second)
	return y
}

// pass lets so many windows go by, a few to each second, and returns the last.
func (y *yard) pass(windows int) (span wire.Span) {
	for range windows {
		span = wire.Span{First: firstWindow + 1000*int64(y.window), Count: 1}
		for slot := range y.running().All() {
			d := y.diaries[slot]
			d.samples = append(d.samples, span.First)
			d.values = append(d.values, temperature(slot, y.window)+y.bias(slot))
			all := learner.Readings{Width: 1, Values: d.values, EachWindow: true}
			r := all.WithPast(sensedPast, d.samples, 1000, []int{len(d.values) - 1})
			y.Nodes[slot].Play(gossip.Play{Span: span, Readings: r})
		}
		y.window++
		y.wait(3)
	}
	return span
}

// estimates returns what the running nodes say of a sensor in the next window.
func (y *yard) estimates(sensor int) (estimates []wire.Estimate) {
	span := y.pass(1)
	y.settle(span)
	for slot := range y.running().All() {
		for _, e := range y.answers(slot, span).Estimates {
			if e.Sensor == sensor {
				estimates = append(estimates, e)
			}
		}
	}
	return estimates
}

// expectStandIn checks that exactly one node stands in for a sensor, and well.
func (y *yard) expectStandIn(sensor int) {
	y.t.Helper()
	estimates := y.estimates(sensor)
	if len(estimates) != 1 {
		y.t.Fatalf("%d nodes speak for sensor %d", len(estimates), sensor)
	}
	value, _, _ := estimates[0].At(0)
	truth := temperature(sensor, y.window-1)
	if estimates[0].Heard.Has(sensor) || math.Abs(float64(value-truth)) > 1 {
		y.t.Fatalf("the stand-in is %g from %v, and the truth %g", value, slots(estimates[0].Heard), truth)
	}
}

func TestAMeshWithNoLabelsTrainsItselfAndAgainAsItsReadingsGrow(t *testing.T) {
	y := newYard(t, 6, memnet.Weather{})
	y.pass(190)
	if p := y.progress(0); p.Run != 0 || p.Phase != wire.Idle {
		t.Fatalf("the mesh began with too few readings: %+v", p)
	}
	y.pass(20)
	y.converge(y.all(), 1)
	y.pass(60)
	if run := y.progress(0).Run; run != 1 {
		t.Fatalf("run %d came before the readings had grown", run)
	}
	y.Crash(5)
	y.pass(60)
	if p := y.converge(y.running(), 2); !p.Covers.Has(5) {
		t.Fatal("the second head has forgotten the dead node")
	}
	y.expectStandIn(5)
}

func TestSelfTrainingOutlastsChurnOnASlowRadio(t *testing.T) {
	y := newYard(t, 6, memnet.Weather{Rate: 2500, Latency: 2, Drop: 0.02, JobTime: 5})
	y.Crash(0) // It joins later, with no readings.
	y.pass(204)
	trainer := y.reach(wire.Training, 0.3)
	y.Crash(trainer)
	y.wait(10 * second)
	y.Start(trainer)
	y.converge(y.running(), 1)
	y.Start(0)
	y.pass(210)
	y.converge(y.all(), 2)
	y.Crash(2)
	y.pass(5)
	y.expectStandIn(2)
}

func TestALyingStationWarnsUntilItIsMended(t *testing.T) {
	y := newYard(t, 6, memnet.Weather{})
	y.pass(500)
	y.converge(y.all(), 1)
	y.bias = func(slot int) float32 { return map[int]float32{3: 8}[slot] }
	y.pass(40)
	y.expectStandIn(3)
	for slot := range y.all().All() {
		if y.warns(slot, wire.WarnSuspect) != (slot == 3) {
			t.Errorf("node %d warns: %t", slot, slot != 3)
		}
	}
	y.bias = func(int) float32 { return 0 }
	y.pass(forecast.Past)
	if y.warns(3, wire.WarnSuspect) {
		t.Error("the mended station is still suspect")
	}
}

func TestForecastsThatMissBringTheNextRunForward(t *testing.T) {
	y := newYard(t, 4, memnet.Weather{})
	y.pass(720)
	run := y.converge(y.all(), 4).Run
	y.bias = func(int) float32 { return 3 * float32(rand.New(rand.NewPCG(uint64(y.window), 99)).NormFloat64()) }
	y.pass(110)
	y.converge(y.all(), run+1)
}

func TestOnlyACallForTheNextRunIsHeededAndOnlyWithoutLabels(t *testing.T) {
	callFor := func(m *mesh, run uint64) {
		m.watch(func(_, _ int, message *wire.Message) {
			for i, report := range message.Reports {
				forged := *report
				forged.Calls = run
				message.Reports[i] = &forged
			}
		})
		m.Crash(1)
		m.Start(1)
		m.wait(20 * second)
	}
	labelled, y := newGrid(t, 4), newYard(t, 4, memnet.Weather{})
	y.pass(100)
	callFor(labelled, 1)
	callFor(y.mesh, 2)
	for _, m := range []*mesh{labelled, y.mesh} {
		if m.Nodes[0].Held(wire.KindTable, 0) != nil {
			t.Error("a call was heeded")
		}
	}
	callFor(y.mesh, 1)
	if y.progress(0).Run != 1 {
		t.Error("the call for the next run was not heeded")
	}
}
