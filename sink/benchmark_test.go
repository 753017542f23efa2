package sink_test

import (
	"testing"

	"patchwork/dataset/sample"
	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
)

// BenchmarkDrain empties one node of sixteen into a new sink, from the dial to the
// last durable page. The node's work counts too.
func BenchmarkDrain(b *testing.B) {
	for _, load := range []struct {
		name          string
		records, size int
		step          int64
	}{
		{"replayed", 200, wire.MaxSpan, wire.MaxSpan},
		{"live", 100_000, 1, 1000},
	} {
		b.Run(load.name, func(b *testing.B) {
			mesh := sinktest.New(b, sample.Load(), kit.Plan{})
			mesh.Stock(0, firstLive, load.step, load.records, load.size)
			mesh.Start(0)
			var samples, bytes int64
			for b.Loop() {
				s := mesh.Sink()
				haul := sinktest.Collect(b, s)
				samples, bytes = samples+haul.Samples(), bytes+traffic(s)
			}
			if samples != int64(b.N*load.records*load.size) {
				b.Fatalf("%d samples in %d drains", samples, b.N)
			}
			b.ReportMetric(float64(samples)/b.Elapsed().Seconds(), "samples/s")
			b.ReportMetric(float64(bytes)/float64(samples), "bytes/sample")
		})
	}
}
