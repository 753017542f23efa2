package lab

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"patchwork/dataset"
	"patchwork/dataset/sample"
	"patchwork/gossip"
	"patchwork/gossip/wire"
	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

var digits = sync.OnceValue(sample.Load)

func fewDigits() *dataset.Set {
	set := *digits()
	set.Train, set.Test = thin(set.Train, 300), thin(set.Test, 100)
	return &set
}

func train(t *testing.T, set *dataset.Set, setup Setup) *Model {
	t.Helper()
	model, err := Train(t.Context(), set, setup, nil)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func score(t *testing.T, model *Model, trial Trial) Score {
	t.Helper()
	score, err := model.Score(t.Context(), trial)
	if err != nil {
		t.Fatal(err)
	}
	return score
}

func expect(t *testing.T, got, want Score) {
	t.Helper()
	for metric, value := range want {
		if math.Abs(got[metric]-value) > 1e-6 {
			t.Errorf("%s is %v, want %v", metric, got[metric], value)
		}
	}
}

func TestMetrics(t *testing.T) {
	model := &Model{layout: new(kit.Layout), task: learner.Task{Classes: 4}, test: make([]learner.Readings, 3)}
	right, wrong := verdict{1, .9}, verdict{2, .5}
	for _, c := range []struct {
		heard []verdict
		want  Score
	}{
		{[]verdict{right, right, right}, Score{Avg: 1, Rand: 1, Best: 1, Worst: 1, Sink: 1, ECE: .1, SinkECE: .1}},
		{[]verdict{right, wrong}, Score{Avg: .5, Rand: 1.25 / 3, Best: 1, Worst: 0, ECE: .3}},
		{[]verdict{right, right}, Score{Avg: 1, Rand: 2.25 / 3, Best: 1, Worst: .25}},
		{[]verdict{wrong}, Score{Avg: 0, Rand: .5 / 3, Best: 1 - .75*.75, Worst: 0}},
		{nil, Score{Avg: .25, Rand: .25, Best: 1 - .75*.75*.75, Worst: 1. / 64, Sink: .25}},
	} {
		s := model.newLedger(0)
		s.enter(1, c.heard, right)
		expect(t, s.score(), c.want)
	}

	model.task, model.baseline = learner.Task{}, 2
	s := model.newLedger(0)
	s.enter(0, []verdict{{guess: 0}, {guess: 1}, {guess: 1}}, verdict{guess: 1})
	s.enter(4, nil, verdict{})
	expect(t, s.score(), Score{
		Avg: 1 - (2./3+4)/8, Best: 1 - 4./8, Worst: 1 - 5./8, Sink: 1 - 5./8, R2: 1 - 5./8, MAE: 1.5,
	})
}

// The naive twin of a spread is a search along the links that work.
func TestALatentReachesExactlyTheNodesThatAPathLeadsTo(t *testing.T) {
	const nodes = 12
	parcels := make([]wire.Parcel, nodes)
	for slot := range parcels {
		parcels[slot].Slot = slot
	}
	for _, kind := range topology.Kinds() {
		graph, positions, _ := topology.Build(kind, nodes, 1)
		for _, hops := range []int{0, 1, 2} {
			field := newField(graph, hops)
			for batch := range int64(60) {
				fault := topology.Fault{Kind: []string{"link", "device", "region"}[batch%3], Rate: .5}
				draw := fault.Draw(batch, positions)
				field.spread(parcels, draw, batch%2 == 0)
				for slot, spread := range field.spreads {
					sources := topology.SetOf(slot)
					for hop := 0; hop < cmp.Or(hops, nodes); hop++ {
						for to := range sources.Clone().All() {
							for _, from := range graph[to] {
								if draw.Link(0, from, to) {
									sources.Add(from)
								}
							}
						}
					}
					if spread != nil && !spread.Have().Equal(sources) {
						t.Fatalf("%s, %d hops, batch %d: node %d has %v, want %v",
							kind, hops, batch, slot, spread.Have(), sources)
					}
				}
			}
		}
	}
}

func TestRepairsCostLittle(t *testing.T) {
	const draws = 10
	for _, c := range []struct {
		graph, fault string
		nodes        int
		// most is the parcels that a link may carry, against the nodes that there are.
		most float64
	}{
		{"grid", "link", 49, .6}, {"grid", "device", 49, .3}, {"complete", "link", 49, .2}, {"grid", "flicker", 16, 1},
	} {
		graph, positions, _ := topology.Build(c.graph, c.nodes, 1)
		parcels := make([]wire.Parcel, c.nodes)
		for slot := range parcels {
			parcels[slot] = wire.Parcel{Slot: slot, Data: []byte{1}}
		}
		field, sent := newField(graph, 0), 0
		for batch := range int64(draws) {
			sent += field.spread(parcels, topology.Fault{Kind: c.fault, Rate: .3}.Draw(batch, positions), true).bytes
			lacking := func(s *gossip.Spread) bool { return s.Have().Len() < c.nodes }
			if c.fault == "flicker" && slices.ContainsFunc(field.spreads, lacking) {
				t.Errorf("%+v, batch %d: a lost latent was not sent again", c, batch)
			}
		}
		if share := float64(sent) / float64(draws*2*len(graph.Edges())*c.nodes); share > c.most {
			t.Errorf("%+v: a link carries %.2f of the parcels", c, share)
		}
	}
}

func TestSameScoresOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, setup := range []Setup{relaySetup, mags} {
		setup.Nodes, setup.Epochs = 4, 2
		var scores []Score
		for _, cores := range []int{1, 3} {
			runtime.GOMAXPROCS(cores)
			trial := Trial{topology.Fault{Kind: "flicker", Rate: .4}, 3000}
			scores = append(scores, score(t, train(t, fewDigits(), setup), trial))
		}
		if !maps.Equal(scores[0], scores[1]) {
			t.Errorf("%s: one core gives %v and three %v", setup.Name(), scores[0], scores[1])
		}
	}
}

func TestCostsOnASoundGrid(t *testing.T) {
	cost := func(setup Setup) Score {
		setup.Epochs = 1
		return score(t, train(t, fewDigits(), setup), Trial{})
	}
	expect(t, cost(mvfl.gossiping(4)), Score{Messages: 48 * 5, LinkBytes: 176, Rounds: 5})
	// Each latent reaches each other node exactly once.
	expect(t, cost(relaySetup), Score{Bytes: 16 * 15 * 8, Rounds: 6})
}

func TestATraceIsPlayedAgainAndAgain(t *testing.T) {
	trace, err := ParseTrace(strings.NewReader("node,to,first,last\n# half the time\n0,,1,1\n1,sink,1,1\n"))
	want := []topology.Outage{{Node: 0, First: 1, Last: 1}, {Node: 1, Link: true, To: topology.Sink, First: 1, Last: 1}}
	if err != nil || !reflect.DeepEqual(trace, want) {
		t.Fatalf("got %v, %v", trace, err)
	}
	model := train(t, fewDigits(), Setup{Nodes: 2})
	whole := score(t, model, Trial{})[Sink]
	half := score(t, model, Trial{topology.Fault{Kind: "trace", Trace: trace}, 100})[Sink]
	if math.Abs(half-(whole+.1)/2) > .06 {
		t.Errorf("the sink scores %.2f whole and %.2f when it hears nobody half the time", whole, half)
	}
}

func FuzzParseTrace(f *testing.F) {
	f.Add("node,to,first,last\n0,,1,1\n1,sink,1,1\n1,0,0,9\n")
	f.Fuzz(func(_ *testing.T, text string) {
		trace, err := ParseTrace(strings.NewReader(text))
		if fault := (topology.Fault{Kind: "trace", Trace: trace}); err == nil && fault.Validate(4) == nil {
			fault.Draw(0, topology.GridPoints(4))
		}
	})
}

func TestAValueIsPredictedFromATable(t *testing.T) {
	rng, table := rand.New(rand.NewPCG(1, 2)), []byte("a_x,b_x,c_x,sum\n")
	for range 1000 {
		a, b, c := rng.Float64(), rng.Float64(), rng.Float64()
		table = fmt.Appendf(table, "%f,%f,%f,%f\n", a, b, c, 1000+100*(a+b+c))
	}
	path := filepath.Join(t.TempDir(), "sums.csv")
	if err := os.WriteFile(path, table, 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := dataset.Load(dataset.Options{Path: path, Label: "sum", Nodes: []string{"a=a_x", "b=b_x", "c=c_x"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, setup := range []Setup{relaySetup, mvfl, vfl} {
		setup.Topology, setup.Epochs = "complete", 40
		model := train(t, set, setup)
		if s := score(t, model, Trial{}); s[R2] < .9 || s[MAE] > 12 || s[Avg] < .9 {
			t.Errorf("%s scores %v", setup.Name(), s)
		}
		if s := score(t, model, Trial{topology.Fault{Kind: "device", Rate: 1}, 10}); math.Abs(s[Avg]) > .05 {
			t.Errorf("%s scores %v with every node down", setup.Name(), s)
		}
	}
}

// One sensor's test readings are far outside anything in training. A daemon leaves it out, and so must the lab.
func TestTheLabLeavesOutASuspectSensor(t *testing.T) {
	write := func(name string, offset float64) string {
		rng, table := rand.New(rand.NewPCG(1, 2)), []byte("a_x,b_x,c_x,state\n")
		for row := range 600 {
			reading := func() float64 { return float64(6*(row%2)) + rng.NormFloat64() }
			table = fmt.Appendf(table, "%f,%f,%f,s%d\n", reading()+offset, reading(), reading(), row%2)
		}
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, table, 0o600))
		return path
	}
	set, err := dataset.Load(dataset.Options{
		Path: write("train.csv", 0), Test: write("test.csv", 5000),
		Label: "state", Nodes: []string{"a=a_x", "b=b_x", "c=c_x"},
	})
	check(t, err)
	model := train(t, set, Setup{Topology: "complete"})
	if s := score(t, model, Trial{}); s[Sink] < .98 {
		t.Errorf("with two sound sensors the sink scores %.3f", s[Sink])
	}
	// Alone, the suspect sensor has no answer, so the sink must guess.
	others := []topology.Outage{{Node: 1}, {Node: 2}}
	expect(t, score(t, model, Trial{topology.Fault{Kind: "trace", Trace: others}, 10}), Score{Avg: .5, SinkECE: 0})
}

func TestMistakesAreRefusedBeforeAnyTraining(t *testing.T) {
	for want, c := range map[string]struct {
		setup Setup
		seeds int
		trial Trial
	}{
		"`seeds":            {},
		"unknown `without`": {setup: Setup{Without: []string{"luck"}}, seeds: 1},
		"`method relay`":    {setup: Setup{Method: mvfl.Method, Without: Ideas[:1]}, seeds: 1},
		"effort":            {setup: Setup{Effort: math.NaN()}, seeds: 1},
		"not a share":       {seeds: 1, trial: Trial{Fault: topology.Fault{Kind: "link", Rate: 30}}},
		"`draws":            {seeds: 1, trial: Trial{Draws: -1}},
	} {
		var progress strings.Builder
		_, err := Run(t.Context(), fewDigits(), c.setup, c.seeds, []Trial{c.trial}, &progress)
		if !strings.Contains(fmt.Sprint(err), want) || progress.Len() > 0 {
			t.Errorf("got %v after %q, want an error about %s", err, &progress, want)
		}
	}
}

func TestTrainingStopsWhenCancelled(t *testing.T) {
	for _, setup := range []Setup{relaySetup, mvfl} {
		ctx, cancel := context.WithCancel(t.Context())
		setup.Nodes = 4
		if _, err := Train(ctx, fewDigits(), setup, func(float64) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", setup.Name(), err)
		}
		cancel()
	}
}

func TestResultsAreMeansOverSeeds(t *testing.T) {
	setup := Setup{Method: vfl.Method, Nodes: 4, Epochs: 2, Seed: 5}
	results, err := Run(t.Context(), fewDigits(), setup, 2, []Trial{{}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	line, err := json.Marshal(results[0])
	var row struct {
		Avg   float64
		SD    float64 `json:"avg_sd"`
		Best  *float64
		Seeds int
		Setup Setup
	}
	if err := errors.Join(err, json.Unmarshal(line, &row)); err != nil {
		t.Fatal(err)
	}
	first := score(t, train(t, fewDigits(), row.Setup), Trial{})[Avg]
	row.Setup.Seed++
	second := score(t, train(t, fewDigits(), row.Setup), Trial{})[Avg]
	want := Score{Avg: (first + second) / 2, "sd": math.Abs(first-second) / math.Sqrt2}
	expect(t, Score{Avg: row.Avg, "sd": row.SD}, want)
	if row.Best != nil || row.Seeds != 2 {
		t.Errorf("got %s", line)
	}
}

func TestPaperWritesItsReportsAndSharesRuns(t *testing.T) {
	var progress strings.Builder
	options := PaperOptions{
		Out: t.TempDir(), Only: []string{"table1"}, Methods: []string{"vfl"}, Seeds: 2, Epochs: 1, Draws: 10,
		Rates: []float64{0, .5}, Progress: &progress,
	}
	if _, err := Paper(t.Context(), fewDigits(), options); err != nil {
		t.Fatal(err)
	}
	options.Only = []string{"rates"}
	_, err := Paper(t.Context(), fewDigits(), options)
	if err != nil || !strings.Contains(progress.String(), "Reusing 2 finished runs") {
		t.Fatalf("%v after:\n%s", err, &progress)
	}
	for _, name := range []string{"table1.md", "table1.png", "rates.png"} {
		if _, err := os.Stat(filepath.Join(options.Out, name)); err != nil {
			t.Error(err)
		}
	}
	file, _ := os.ReadFile(filepath.Join(options.Out, "rates.csv"))
	if rows, err := csv.NewReader(strings.NewReader(string(file))).ReadAll(); err != nil || len(rows) != 1+4*2*2 {
		t.Errorf("got %d rows, want a header and one for each scenario, rate and seed: %v", len(rows), err)
	}
	if Fingerprint(fewDigits()) == Fingerprint(digits()) {
		t.Error("other data has the same fingerprint")
	}
}

func TestEveryStudyIsValid(t *testing.T) {
	set := fewDigits()
	for _, study := range Studies() {
		for _, panel := range study.panels {
			for _, setup := range panel.setups {
				if _, err := setup.lay(set); err != nil {
					t.Errorf("%s: %v", study.Name, err)
				}
			}
		}
	}
}

// BenchmarkScore scores 2,000 draws of 50% link faults on a complete graph of 16 nodes.
func BenchmarkScore(b *testing.B) {
	set := digits()
	for _, method := range []manifest.Method{{Name: "relay"}, {Name: "mvfl", Gossip: 4}} {
		b.Run(method.Name, func(b *testing.B) {
			model, err := Train(b.Context(), set, Setup{Method: method, Topology: "complete", Effort: .01}, nil)
			for err == nil && b.Loop() {
				_, err = model.Score(b.Context(), Trial{topology.Fault{Kind: "link", Rate: .5}, 2000})
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkRelayAtScale trains and scores 196 nodes with next to no arithmetic, which leaves the protocol's own cost.
func BenchmarkRelayAtScale(b *testing.B) {
	for b.Loop() {
		trials := []Trial{{topology.Fault{Kind: "link", Rate: .3}, 20}}
		results, err := Run(b.Context(), fewDigits(), Setup{Nodes: 196, Epochs: 1}, 1, trials, nil)
		if err != nil || len(results) != 1 {
			b.Fatal(err)
		}
	}
}

func TestNodesShareOneCopyOfTheHead(t *testing.T) {
	allocated := func(hidden int) int {
		setup := relaySetup
		setup.Nodes, setup.Epochs, setup.Method.Hidden = 196, 1, hidden
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		train(t, fewDigits(), setup)
		runtime.ReadMemStats(&after)
		return int(after.TotalAlloc - before.TotalAlloc)
	}
	// The wider head adds this many weights to its first layer. Training makes some copies of them, and decoding the
	// head on each node would make several times more.
	const weights = 196 * 3 * (128 - 8)
	if copies := (allocated(128) - allocated(8)) / (4 * weights); copies > 2*196 {
		t.Errorf("196 nodes made %d copies of the weights", copies)
	}
}
