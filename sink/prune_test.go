package sink_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
)

// delivered returns the samples that a reader of what is new gets, and marks them.
func delivered(t *testing.T, c *collection.Collection, meanwhile func()) (samples []int64) {
	t.Helper()
	pass, err := c.Begin(collection.Query{}, collection.Delivered)
	sinktest.Must(t, err)
	for sample, err := range pass.Samples() {
		sinktest.Must(t, err)
		samples = append(samples, sample.Sample)
	}
	meanwhile()
	sinktest.Must(t, pass.Mark(collection.Delivered, collection.Exported))
	return samples
}

func TestEachAnswerIsNewOnceAndIsPrunedOnlyAfterItsExport(t *testing.T) {
	const first, step = wire.FirstDated + 1_000_000, 1000
	mesh := sinktest.New(t, sinktest.TableOf(t, 100, []string{"a", "b"}, sinktest.Sensors(1)), kit.Plan{})
	s := mesh.Sink()
	collect := func(from int64, records int) {
		mesh.Stock(0, from, step, records, 1)
		mesh.Start()
		sinktest.Collect(t, s)
		mesh.Stop(0)
		s.Hangup(0)
	}
	prune := func(all bool, want collection.Pruned) {
		t.Helper()
		if got, err := s.Collection.Prune(wire.FirstDated, first+120*step, all); err != nil || got != want {
			t.Fatalf("pruning gave %+v and %v, want %+v", got, err, want)
		}
	}
	collect(first, 100)
	prune(false, collection.Pruned{Spared: 100})
	if got := delivered(t, s.Collection, func() { collect(first+100*step, 50) }); len(got) != 100 {
		t.Fatalf("the first reader got %d samples", len(got))
	}
	collect(first+step/2, 1) // It comes late, among samples that have been delivered.
	prune(false, collection.Pruned{Dropped: 100, Spared: 21})
	if got := delivered(t, s.Collection, func() {}); len(got) != 51 || got[0] != first+step/2 {
		t.Fatalf("the second reader got %v", got)
	}
	if got := delivered(t, s.Collection, func() {}); len(got) != 0 {
		t.Fatalf("with nothing new, the reader got %v", got)
	}
	collect(first-step, 1)
	prune(true, collection.Pruned{Dropped: 22})
	if held := sinktest.Held(t, s); len(held) != 30 {
		t.Errorf("%d samples are left, want 30", len(held))
	}
}

func TestALiveSampleOfSixteenNodesTakesUnder600Bytes(t *testing.T) {
	const samples = 4000
	set := sinktest.TableOf(t, 100, []string{"a", "b"}, sinktest.Sensors(slices.Repeat([]float64{1}, 16)...))
	mesh := sinktest.New(t, set, kit.Plan{})
	for slot := range mesh.Manifest.Nodes {
		mesh.Stock(slot, wire.FirstDated, 1000, samples, 1)
	}
	s := mesh.Start().Sink()
	sinktest.Collect(t, s)
	info, err := os.Stat(filepath.Join(s.Folder.Dir, collection.File))
	sinktest.Must(t, err)
	t.Logf("%d bytes a sample", info.Size()/samples)
	if size := info.Size() / samples; size > 600 || len(sinktest.Held(t, s)) != samples {
		t.Errorf("a sample takes %d bytes", size)
	}
}
