package sink_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"patchwork/daemon"
	"patchwork/internal/prediction"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
)

func recordsPath(mesh *sinktest.Mesh, slot int) string {
	return filepath.Join(mesh.KitDir(slot), daemon.StoreDir, "records.db")
}

// image copies a file, and returns a function that puts the copy back.
func image(t *testing.T, path string) (restore func()) {
	data, err := os.ReadFile(path)
	sinktest.Must(t, err)
	return func() { sinktest.Must(t, os.WriteFile(path, data, 0o600)) }
}

func TestRestoredCardsAndSinksMissNothing(t *testing.T) {
	mesh := square(t, kit.Plan{})
	s := mesh.Sink()
	visit := func(gained int64, restored bool) {
		t.Helper()
		mesh.Start(0)
		defer mesh.Stop(0)
		if haul := sinktest.Collect(t, s); haul.Samples() != gained || haul.Restored.Has(0) != restored {
			t.Fatalf("gained %d samples, want %d; the restored nodes are %v", haul.Samples(), gained, haul.Restored)
		}
	}
	mesh.Stock(0, 0, 1, 10, 1)
	restoreCard := image(t, recordsPath(mesh, 0))
	mesh.Stock(0, 100, 1, 90, 1)
	visit(100, false)
	restoreSink := image(t, filepath.Join(s.Folder.Dir, collection.File))

	restoreCard()
	mesh.Stock(0, 1000, 1, 200, 1)
	visit(200, true)
	visit(0, false)

	restoreCard()
	mesh.Stock(0, 2000, 1, 300, 1)
	visit(300, true)

	restoreSink()
	visit(300, true)
}

// unpack writes a file of testdata/release1 to a path.
func unpack(t *testing.T, name, path string) {
	packed, err := os.ReadFile(filepath.Join("testdata", "release1", name))
	sinktest.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	sinktest.Must(t, err)
	data, err := io.ReadAll(reader)
	sinktest.Must(t, err)
	sinktest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	sinktest.Must(t, os.WriteFile(path, data, 0o600))
}

// The files are a node's records and a collection, both of format 1. The sink collected 30
// samples, and printed them as answers.jsonl. The node then answered 10 more, and stored a
// record under a negative sample.
func TestFilesOfTheFirstReleaseOpenWhole(t *testing.T) {
	mesh := sinktest.New(t, sinktest.Table(t, []string{"no", "yes"}, sinktest.Sensors(1, 1)), kit.Plan{})
	s := mesh.Sink()
	unpack(t, "records.db.gz", recordsPath(mesh, 0))
	unpack(t, "collected.db.gz", filepath.Join(s.Folder.Dir, collection.File))
	expectOldAnswers := func() {
		t.Helper()
		printed, err := os.ReadFile(filepath.Join("testdata", "release1", "answers.jsonl"))
		sinktest.Must(t, err)
		held, rows := sinktest.Held(t, s), json.NewDecoder(bytes.NewReader(printed))
		for i := range 30 {
			var row prediction.Row
			sinktest.Must(t, rows.Decode(&row))
			got := held[i].Fused
			if held[i].Sample != row.Sample || mesh.Manifest.Scene.Target.Format(got.Guess) != *row.Label ||
				got.Heard.Len() != len(row.Heard) || got.Model.String() != row.Model || len(held[i].Own) != 2 {
				t.Fatalf("sample %d is now %+v", row.Sample, held[i])
			}
		}
	}
	expectOldAnswers()

	mesh.Stock(0, 1000, 1, 5, 1)
	mesh.Start(0)
	haul := sinktest.Collect(t, s)
	if haul.Samples() != 15 || haul.Malformed[0] != 1 || haul.Restored.Len() > 0 || len(haul.Gaps) > 0 {
		t.Errorf("the old cursor brought %+v", haul)
	}
	expectOldAnswers()
	if again := sinktest.Collect(t, s); again.Samples() > 0 || len(again.Malformed) > 0 {
		t.Errorf("a second visit brought %+v", again)
	}
	if fresh := sinktest.Collect(t, mesh.Sink()); fresh.Samples() != 45 || fresh.Malformed[0] != 1 {
		t.Errorf("a new sink got %+v", fresh)
	}
}
