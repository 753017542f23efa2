package kit

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"patchwork/dataset/sample"
	"patchwork/manifest"
)

func TestSiloKitsHoldEachRowOnce(t *testing.T) {
	set := sample.Load()
	f := must(Init(filepath.Join(t.TempDir(), "mesh"), set,
		Plan{Nodes: 3, Method: manifest.Method{Split: "rows", Skew: "high"}}))
	const from, count = 37, 300
	test, holders, trained := set.Test.Readings(set.Whole()), make([]int, count), 0
	for slot := range 3 {
		kit := must(Open(f.KitDir(slot)))
		_, readings, targets, err := kit.Training()
		trained += len(targets)
		if err != nil || readings.Len() != len(targets) || int64(len(targets)) != f.Manifest.Nodes[slot].Silo.Train {
			t.Fatalf("slot %d has %d readings and %d targets: %v", slot, readings.Len(), len(targets), err)
		}
		readings, others, err := kit.TestRows(from, count)
		if err != nil {
			t.Fatal(err)
		}
		for row := range count {
			if !others.Has(row) && reflect.DeepEqual(readings.Slice(row, row+1), test.Slice(from+row, from+row+1)) {
				holders[row]++
			}
		}
	}
	if trained != set.Train.Len() || slices.Min(holders) != 1 || slices.Max(holders) != 1 {
		t.Errorf("the kits have %d training rows, and test rows have %v holders", trained, holders)
	}

	before := must(testRows(must(Open(f.KitDir(1))), 0, 5))
	must(f.ReplaceNode(Newcomer{Host: Host{Name: "n01"}, Data: set}))
	if after := must(testRows(must(Open(f.KitDir(1))), 0, 5)); !reflect.DeepEqual(before, after) {
		t.Error("a replacement was dealt other rows")
	}
	if _, err := f.AddNode(Newcomer{Host: Host{Name: "late"}, Data: set}); err == nil {
		t.Error("a newcomer was dealt rows")
	}
	if _, err := Open(f.KitDir(must(f.AddNode(Newcomer{Host: Host{Name: "late"}})))); err != nil {
		t.Error(err)
	}
}

func TestSilosRefuseWhatTheyCannotTrain(t *testing.T) {
	for method, want := range map[manifest.Method]string{
		{Split: "rows", Model: "lstm"}:    "needs time windows",
		{Split: "rows", Model: "forest"}:  "choose from mlp",
		{Split: "rows", Skew: "stations"}: "needs time series",
		{Split: "rows", Skew: "wild"}:     "one of none, base",
		{Split: "rows", Hidden: 8}:        "`hidden` does not apply",
	} {
		if _, err := (Plan{Method: method}).Lay(sample.Load()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", method, err, want)
		}
	}
}
