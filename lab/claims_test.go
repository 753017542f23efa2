package lab

import (
	"math"
	"testing"

	"patchwork/topology"
)

// This file checks the claims of "Fault-Tolerant Vertical Federated Learning on Dynamic
// Networks", section by section, on models trained briefly on the embedded sample.

// claim returns a model's score, training each setup once for all the tests.
func claim(t *testing.T, setup Setup, graph, fault string, rate float64) Score {
	t.Helper()
	setup.Topology, setup.Seed = graph, 1
	if setup.Method.Traits().SharedHead {
		setup.Effort = .15
	} else {
		setup.Epochs = 4
	}
	key := setup.Name() + graph
	if claimed[key] == nil {
		claimed[key] = train(t, digits(), setup)
	}
	return score(t, claimed[key], Trial{topology.Fault{Kind: fault, Rate: rate}, 500})
}

// avg returns the mean accuracy of a model's nodes on a complete graph.
func avg(t *testing.T, setup Setup, fault string, rate float64) float64 {
	t.Helper()
	return claim(t, setup, "complete", fault, rate)[Avg]
}

var claimed = map[string]*Model{}

func above(t *testing.T, what string, high, low, margin float64) {
	t.Helper()
	if high < low+margin {
		t.Errorf("%s: %.3f is not %.2f above %.3f", what, high, margin, low)
	}
}

func TestSection23BestAndWorstBoundARandomNode(t *testing.T) {
	s := claim(t, mvfl, "complete", "link", .3)
	above(t, "best over rand", s[Best], s[Rand], .2)
	above(t, "rand over worst", s[Rand], s[Worst], .2)
}

func TestSection42AccuracyFallsAsFaultsRise(t *testing.T) {
	for _, setup := range []Setup{vfl, mvfl, dmvfl} {
		for _, fault := range []string{"link", "device"} {
			none, some, half := avg(t, setup, fault, 0), avg(t, setup, fault, .3), avg(t, setup, fault, .5)
			above(t, setup.Name()+" at 0 and 30%", none, some, .05)
			above(t, setup.Name()+" at 30% and 50%", some, half, .05)
		}
	}
}

func TestSection42ManyServersBeatOne(t *testing.T) {
	for _, fault := range []string{"link", "device"} {
		above(t, "MVFL over VFL", avg(t, mvfl, fault, .5), avg(t, vfl, fault, .5), .1)
	}
}

func TestSection42DepthDoesNotHelpWhenHalfFails(t *testing.T) {
	above(t, "MVFL over DMVFL", avg(t, mvfl, "link", .5), avg(t, dmvfl, "link", .5), .05)
}

func TestSection42GossipMendsLinksButNotDevices(t *testing.T) {
	gain := func(fault string) float64 {
		return avg(t, mvfl.gossiping(4), fault, .5) - avg(t, mvfl, fault, .5)
	}
	above(t, "the gain under link faults", gain("link"), 0, .15)
	above(t, "that over the gain under device faults", gain("link"), gain("device"), .15)
}

func TestSection42TrainingWithFaultsHelps(t *testing.T) {
	above(t, "trained with faults", avg(t, mvfl.trainedUnder("link", .3), "link", .5), avg(t, mvfl, "link", .5), .03)
}

func TestTable1(t *testing.T) {
	plain, gossiping := claim(t, mvfl, "complete", "link", .5), claim(t, mvfl.gossiping(4), "complete", "link", .5)
	above(t, "gossip lowers the best", plain[Best], gossiping[Best], .01)
	if want := .5*plain[Avg] + .5/10; math.Abs(plain[Rand]-want) > .02 || plain[Worst] > .001 {
		t.Errorf("rand is %.3f and worst %.3f, want about %.3f and 0", plain[Rand], plain[Worst], want)
	}
}

// Normalising shifts all of a sample's scores alike, and a mean keeps it so. The three
// rules that normalise last are therefore one rule but for rounding, and only ugm differs.
func TestAppendixD1OnlyUgmDiffers(t *testing.T) {
	under := func(rule string) float64 {
		setup := mvfl.gossiping(2)
		setup.Method.Rule = rule
		return claim(t, setup, "grid", "link", .5)[Avg]
	}
	for _, rule := range []string{"logit", "ugmn"} {
		if math.Abs(under(rule)-under("gm")) > .01 {
			t.Errorf("%s scores %.3f and gm %.3f", rule, under(rule), under("gm"))
		}
	}
	above(t, "ugm over gm", under("ugm"), under("gm"), .02)
}

// Ours, not the paper's.
func TestRelayLosesNothingToLinkFaultsOnACompleteGraph(t *testing.T) {
	whole, half := claim(t, relaySetup, "complete", "link", 0), claim(t, relaySetup, "complete", "link", .5)
	above(t, "half the links against all", half[Avg], whole[Avg], -.003)
	above(t, "relay over MVFL-G4", half[Avg], avg(t, mvfl.gossiping(4), "link", .5), .05)
}
