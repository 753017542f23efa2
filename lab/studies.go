package lab

import (
	"fmt"
	"slices"

	"patchwork/manifest"
)

// Study is one table or figure: panels of some metric against the rate of faults.
type Study struct {
	Name    string // selects it, and names its files
	Title   string
	columns int
	panels  []panel
}

type panel struct {
	title  string
	fault  string
	metric Metric
	setups []Setup // a line for each
}

// scenario is a graph and what fails in it.
type scenario struct{ topology, fault string }

var (
	paperRates     = []float64{0, .1, .2, .3, .4, .5}
	paperScenarios = []scenario{{"complete", "device"}, {"complete", "link"}, {"grid", "device"}, {"grid", "link"}}
	completeLinks  = paperScenarios[1:2]
	linkScenarios  = []scenario{paperScenarios[1], paperScenarios[3]}
)

// The methods that the studies compare.
var (
	relaySetup = Setup{Method: manifest.Method{Name: "relay"}}
	mags       = Setup{Method: manifest.Method{Name: "mags"}}
	vfl        = Setup{Method: manifest.Method{Name: "vfl"}}
	mvfl       = Setup{Method: manifest.Method{Name: "mvfl"}}
	dmvfl      = Setup{Method: manifest.Method{Name: "dmvfl"}}

	// lineup has the paper's own methods.
	lineup = []Setup{vfl, mvfl, mvfl.gossiping(4), dmvfl, dmvfl.gossiping(4)}
)

func (s Setup) gossiping(rounds int) Setup {
	s.Method.Gossip = rounds
	return s
}

func (s Setup) trainedUnder(fault string, rate float64) Setup {
	if rate > 0 {
		s.Method.TrainFault, s.Method.TrainRate = fault, rate
	}
	return s
}

// add appends a panel for each scenario, with relay and mags beside the given setups. Zero nodes means the default.
func (s *Study) add(prefix string, scenarios []scenario, metric Metric, nodes int, setups ...Setup) *Study {
	for _, where := range scenarios {
		title := fmt.Sprintf("%s%s, %s faults", prefix, where.topology, where.fault)
		p := panel{title: title, fault: where.fault, metric: metric}
		for _, setup := range slices.Concat([]Setup{relaySetup, mags}, setups) {
			setup.Topology, setup.Nodes = where.topology, nodes
			p.setups = append(p.setups, setup)
		}
		s.panels = append(s.panels, p)
	}
	return s
}

// Studies lists the paper's table and figures, and then three of our own.
func Studies() []*Study {
	var all []*Study
	study := func(name, title string, columns int) *Study {
		all = append(all, &Study{Name: name, Title: title, columns: columns})
		return all[len(all)-1]
	}

	study("table1", "Table 1: link faults on a complete graph", 2).
		add("", completeLinks, Avg, 0, lineup...).add("", completeLinks, Sink, 0, lineup...)

	study("rates", "Figure 3: faults at test time", 2).add("", paperScenarios, Avg, 0, lineup...)

	trainFaults := study("train-faults", "Figure 4: 30% faults in training", 2)
	trainRates := study("train-rates", "Figures 9 to 11: link faults in training", 2)
	for i, where := range paperScenarios {
		var setups []Setup
		for _, setup := range lineup[:3] {
			setups = append(setups, setup, setup.trainedUnder(where.fault, .3))
		}
		trainFaults.add("", paperScenarios[i:i+1], Avg, 0, setups...)
	}
	for _, setup := range lineup[:3] {
		var setups []Setup
		for _, rate := range []float64{0, .1, .3, .5, .7, .9} {
			setups = append(setups, setup.trainedUnder("link", rate))
		}
		trainRates.add(setup.Name()+": ", linkScenarios, Avg, 0, setups...)
	}

	rules := study("rules", "Figure 8: gossip rules", 4)
	for _, setup := range []Setup{mvfl.gossiping(1), mvfl.gossiping(4), dmvfl.gossiping(1), dmvfl.gossiping(4)} {
		name := setup.Name()
		var setups []Setup
		for _, rule := range manifest.Rules {
			setup.Method.Rule = rule
			setups = append(setups, setup)
		}
		rules.add(name+": ", paperScenarios, Avg, 0, setups...)
	}

	rounds := study("rounds", "Figures 15 and 16: rounds of gossip", 4)
	for _, setup := range []Setup{mvfl, dmvfl} {
		setups := []Setup{setup, setup.gossiping(1), setup.gossiping(2), setup.gossiping(4)}
		rounds.add(setup.Name()+": ", paperScenarios, Avg, 0, setups...)
	}

	var depths []Setup
	for _, depth := range []int{1, 2, 4, 8} {
		depths = append(depths, Setup{Method: manifest.Method{Name: "dmvfl", Depth: depth}})
	}
	study("depth", "Figures 12 to 14: the depth of DMVFL", 2).add("", paperScenarios, Avg, 0, depths...)

	metrics := study("metrics", "Figures 17 to 19: every metric", 4)
	for _, metric := range []Metric{Avg, Rand, Best, Worst, Sink} {
		metrics.add("", paperScenarios, metric, 0, lineup...)
	}

	sizes := study("nodes", "Figure 20: 4, 16 and 49 nodes", 4)
	for _, nodes := range []int{4, 16, 49} {
		sizes.add(fmt.Sprintf("%d nodes: ", nodes), paperScenarios, Avg, nodes, lineup...)
	}

	study("faults", "Faults that the paper leaves to future work", 3).
		add("", []scenario{{"grid", "flicker"}, {"grid", "burst"}, {"grid", "region"}}, Avg, 0, mvfl, mvfl.gossiping(4))

	study("size", "MAGS with nets as large as relay's", 2).
		add("", paperScenarios, Avg, 0, Setup{Method: manifest.Method{Name: "mags", Latent: 8, Hidden: 256}})

	ablations := []Setup{{Method: manifest.Method{Name: "relay", Hops: 1}}}
	for _, idea := range Ideas {
		ablations = append(ablations, Setup{Method: relaySetup.Method, Without: []string{idea}})
	}
	study("ablations", "Relay with each of its ideas taken out", 2).add("", paperScenarios, Avg, 0, ablations...)
	return all
}
