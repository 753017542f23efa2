package manifest

import "testing"

func TestMethodDefaults(t *testing.T) {
	for given, want := range map[Method]Method{
		{}:                             {Name: "relay", Split: "features", Latent: 4},
		{Name: "vfl"}:                  {Name: "vfl", Split: "features"},
		{Name: "dmvfl", Gossip: 2}:     {Name: "dmvfl", Split: "features", Gossip: 2, Rule: "gm", Depth: 2},
		{Name: "mvfl", TrainRate: 0.1}: {Name: "mvfl", Split: "features", TrainFault: "link", TrainRate: 0.1},
		{Name: "mags", Hidden: 256}: {
			Name: "mags", Split: "features", Hidden: 256, Gossip: 4, Rule: "gm", TrainFault: "link", TrainRate: 0.3,
		},
		{Split: "rows"}: {Name: "relay", Split: "rows", Aggregate: "rehearse", Model: "mlp", Skew: "none"},
	} {
		if got := must(given.Resolve(49)); got != want || must(got.Resolve(196)) != want {
			t.Errorf("%#v resolved to %#v", given, got)
		}
	}
	if (Method{Name: "mags", Gossip: 4}).TrainGossip() != 0 || (Method{Name: "mvfl", Gossip: 4}).TrainGossip() != 4 {
		t.Error("only MAGS trains without its gossip")
	}
}

func TestBadMethodsNameTheOption(t *testing.T) {
	for method, want := range map[Method]string{
		{Name: "mfvl"}:                        "one of relay, vfl, mvfl",
		{Gossip: 4}:                           "`gossip` does not apply",
		{Latent: -1}:                          "`latent -1` is out of range",
		{Name: "mvfl", Rule: "gm"}:            "`rule` does not apply",
		{Name: "mvfl", Gossip: 1, Rule: "x"}:  "unknown `rule`",
		{Name: "mvfl", Trainers: 2}:           "`trainers` does not apply",
		{Name: "mvfl", TrainFault: "link"}:    "a `train-rate` above 0",
		{Name: "mvfl", TrainRate: 30}:         "`train-rate` is a share",
		{Name: "mvfl", Split: "rows"}:         "`method mvfl` does not apply",
		{Aggregate: "fedavg"}:                 "use `split rows`",
		{Split: "rows", Aggregate: "average"}: "one of rehearse, fedavg",
	} {
		_, err := method.Resolve(16)
		wantError(t, err, want)
	}
}
