package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchwork/learner"
	"patchwork/topology"
)

// The caps on a Method's sizes. Each is far beyond what helps, and keeps a
// typing mistake from exhausting a sensor's memory.
const (
	MaxLatent = 256
	MaxHidden = 4096
	MaxGossip = 64
	MaxDepth  = 16
)

// The choices for a Method's named settings. Each list starts with the default.
var (
	MethodNames = []string{"relay", "vfl", "mvfl", "dmvfl", "mags"}
	Splits      = []string{"features", "rows"}
	Rules       = []string{"gm", "logit", "ugm", "ugmn"}
	TrainFaults = []string{"link", "device"}
	Aggregates  = []string{"rehearse", "fedavg", "often"}
	Skews       = []string{"none", "base", "high", "manual", "stations"}
)

// Method says how a mesh learns. A field is zero where it does not apply.
type Method struct {
	Name  string `toml:"name" json:"name,omitempty"`
	Split string `toml:"split" json:"split,omitempty"`

	// Latent is the width of a latent and Hidden that of the head. Where
	// Resolve leaves them zero, the method's own nets decide.
	Latent int `toml:"latent,omitempty" json:"latent,omitempty" comment:"The width of one node's latent."`
	Hidden int `toml:"hidden,omitempty" json:"hidden,omitempty" comment:"The width of the head."`

	Trainers int `toml:"trainers,omitempty" json:"trainers,omitempty" comment:"How many nodes train the head."`
	Hops     int `toml:"hops,omitempty" json:"hops,omitempty" comment:"The most hops that a latent is relayed."`

	Gossip int    `toml:"gossip,omitempty" json:"gossip,omitempty" comment:"Rounds of averaging predictions."`
	Rule   string `toml:"rule,omitempty" json:"rule,omitempty" comment:"How predictions are averaged."`
	Depth  int    `toml:"depth,omitempty" json:"depth,omitempty" comment:"Further exchanges of latents."`

	TrainFault string  `toml:"train_fault,omitempty" json:"train_fault,omitempty" comment:"What fails in training."`
	TrainRate  float64 `toml:"train_rate,omitempty" json:"train_rate,omitempty" comment:"The share that fails."`

	Aggregate string `toml:"aggregate,omitempty" json:"aggregate,omitempty"`
	Model     string `toml:"model,omitempty" json:"model,omitempty"`
	Skew      string `toml:"skew,omitempty" json:"skew,omitempty"`
}

// Resolve returns the method with its defaults for a mesh of that many nodes
// filled in, or says which setting is wrong.
func (m Method) Resolve(nodes int) (Method, error) {
	m.Name, m.Split = cmp.Or(m.Name, MethodNames[0]), cmp.Or(m.Split, Splits[0])
	switch {
	case m.Split == "rows":
		m.Aggregate = cmp.Or(m.Aggregate, Aggregates[0])
		m.Model = cmp.Or(m.Model, "mlp")
		m.Skew = cmp.Or(m.Skew, Skews[0])
	case m.Name == "relay":
		m.Latent = cmp.Or(m.Latent, learner.DefaultLatent(nodes))
	case m.Name == "dmvfl":
		m.Depth = cmp.Or(m.Depth, 2)
	case m.Name == "mags":
		m.Gossip, m.TrainRate = cmp.Or(m.Gossip, 4), cmp.Or(m.TrainRate, 0.3)
	}
	if m.Gossip > 0 {
		m.Rule = cmp.Or(m.Rule, Rules[0])
	}
	if m.TrainRate > 0 {
		m.TrainFault = cmp.Or(m.TrainFault, TrainFaults[0])
	}
	return m, m.check()
}

// String names the method as the paper does, such as "mvfl-g4".
func (m Method) String() string {
	switch {
	case m.Split == "rows":
		return m.Aggregate
	case m.TrainGossip() > 0:
		return fmt.Sprintf("%s-g%d", m.Name, m.Gossip)
	}
	return m.Name
}

// TrainGossip returns the gossip rounds that training goes through. MAGS
// gossips at inference only.
func (m Method) TrainGossip() int {
	if m.Name == "mags" {
		return 0
	}
	return m.Gossip
}

func (m Method) check() error {
	return cmp.Or(
		oneOf("method", m.Name, MethodNames),
		oneOf("split", m.Split, Splits),
		between("latent", m.Latent, MaxLatent),
		between("hidden", m.Hidden, MaxHidden),
		between("trainers", m.Trainers, topology.MaxNodes),
		between("hops", m.Hops, topology.MaxNodes),
		between("gossip", m.Gossip, MaxGossip),
		between("depth", m.Depth, MaxDepth),
		m.checkApplies(),
		oneOf("rule", m.Rule, Rules),
		oneOf("train-fault", m.TrainFault, TrainFaults),
		oneOf("aggregate", m.Aggregate, Aggregates),
		oneOf("skew", m.Skew, Skews),
		m.checkTrainRate(),
	)
}

// checkApplies refuses a setting that the method would silently ignore.
func (m Method) checkApplies() error {
	const paper = "`method vfl`, mvfl, dmvfl or mags"
	rows, lockstep := m.Split == "rows", m.Name != "relay"
	for _, s := range []struct {
		option       string
		set, applies bool
		needs        string
	}{
		{"method " + m.Name, lockstep, !rows, "`split features`"},
		{"latent", m.Latent != 0, !rows, "`split features`"},
		{"hidden", m.Hidden != 0, m.Name != "dmvfl", "`latent`, which also sizes the deep layers"},
		{"hidden", m.Hidden != 0, !rows, "`split features`"},
		{"trainers", m.Trainers != 0, m.Traits().SharedHead, "`method relay` with `split features`"},
		{"hops", m.Hops != 0, m.Traits().SharedHead, "`method relay` with `split features`"},
		{"gossip", m.Gossip != 0, lockstep && m.Name != "vfl", "`method mvfl`, dmvfl or mags"},
		{"rule", m.Rule != "", m.Gossip > 0, "`gossip` with at least one round"},
		{"depth", m.Depth != 0, m.Name == "dmvfl", "`method dmvfl`"},
		{"train-rate", m.TrainRate != 0, lockstep, paper},
		{"train-fault", m.TrainFault != "", lockstep, paper},
		{"train-fault", m.TrainFault != "", m.TrainRate != 0, "a `train-rate` above 0"},
		{"aggregate", m.Aggregate != "", rows, "`split rows`"},
		{"model", m.Model != "", rows, "`split rows`"},
		{"skew", m.Skew != "", rows, "`split rows`"},
	} {
		if s.set && !s.applies {
			return fmt.Errorf("`%s` does not apply here: leave it out, or use %s", s.option, s.needs)
		}
	}
	return nil
}

func (m Method) checkTrainRate() error {
	if !(m.TrainRate >= 0 && m.TrainRate < 1) {
		return errors.New("`train-rate` is a share: use at least 0 and less than 1, such as 0.3")
	}
	return nil
}

func oneOf(option, value string, choices []string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("unknown `%s` %q: use one of %s", option, value, strings.Join(choices, ", "))
	}
	return nil
}

func between(option string, value, most int) error {
	if value < 0 || value > most {
		return fmt.Errorf("`%s %d` is out of range: use 1 to %d", option, value, most)
	}
	return nil
}
