package lab

import (
	"testing"

	"patchwork/dataset/sample"
	"patchwork/manifest"
	"patchwork/topology"
)

// BenchmarkScore scores 2,000 draws of 50% link faults on a complete graph of 16 nodes.
func BenchmarkScore(b *testing.B) {
	set := sample.Load()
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
