package kit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"patchwork/dataset"
	"patchwork/learner"
)

func testRows(kit *Kit, from, count int) (learner.Readings, error) {
	readings, _, err := kit.TestRows(from, count)
	return readings, err
}

func TestACopiedKitHoldsItsOwnSliceAndNoMore(t *testing.T) {
	f, dir, set := newMesh(t), t.TempDir(), digits()
	check(os.CopyFS(dir, os.DirFS(f.KitDir(3))))
	check(os.RemoveAll(f.Dir))
	kit, view := must(Open(dir)), f.Manifest.Nodes[3].View

	first, readings, targets, err := kit.Training()
	if err != nil || first != 0 || !reflect.DeepEqual(readings, set.Train.Readings(view)) ||
		!slices.Equal(targets, set.Train.Targets) {
		t.Errorf("wrong training rows: %v", err)
	}
	test := set.Test.Readings(view)
	for from := 0; from <= 100; from += 10 {
		for _, count := range []int{0, min(1, 100-from), 100 - from} {
			if got := must(testRows(kit, from, count)); !reflect.DeepEqual(got, test.Slice(from, from+count)) {
				t.Errorf("wrong %d test rows from %d", count, from)
			}
		}
	}
	_, _, err = kit.TestRows(99, 2)
	wantError(t, err, "100 in all")

	const patchesAndTrainingLabels = 300*14*14 + 200*4
	if extra := len(snapshot(dir)["data"]) - patchesAndTrainingLabels; extra > 200 || len(snapshot(dir)) != 3 {
		t.Errorf("the kit has %d files, and its data %d more bytes", len(snapshot(dir)), extra)
	}
}

func TestKitsOfATable(t *testing.T) {
	text := "a_heat,a_door,b_light,c_wind,<b>y\n"
	for row := range 3000 {
		door, light := []string{"open", "shut"}[row%2], []string{"1", "", "3"}[row%3]
		label := []string{"<i>no", "it's so"}[row%5/4]
		text += fmt.Sprintf("%d.5,%s,%s,%d,%s\n", row%13, door, light, row%7, label)
	}
	load := func(nodes ...string) *dataset.Set {
		return must(dataset.Load(dataset.Options{Path: fileOf(t, text), Label: "<b>y", Nodes: nodes}))
	}
	f := must(Init(t.TempDir(), load("a=a_*", "b=b_*"), Plan{Port: 4000}))
	must(f.AddNode(Newcomer{Host: Host{Name: "c"}, Data: load("c=c_*")}))

	whole := load()
	for slot, width := range []int{3, 1, 1} {
		kit, view := must(Open(f.KitDir(slot))), f.Manifest.Nodes[slot].View
		_, train, _, err := kit.Training()
		got := fmt.Sprint(train, must(testRows(kit, 7, 500))) // as text, NaN equals NaN
		if err != nil || train.Width != width ||
			got != fmt.Sprint(whole.Train.Readings(view), whole.Test.Readings(view).Slice(7, 507)) {
			t.Errorf("slot %d has wrong readings, %d wide: %v", slot, train.Width, err)
		}
	}
	if got := must(OpenFolder(f.Dir)).Manifest.Scene.Target; !reflect.DeepEqual(got, whole.Scene.Target) {
		t.Errorf("the target became %q", got)
	}
}

func TestWrongDataIsDetected(t *testing.T) {
	f, other := newMesh(t), newMesh(t)
	path := filepath.Join(f.KitDir(0), dataFile)
	good := must(os.ReadFile(path))
	flip := func(at int) []byte {
		bad := slices.Clone(good)
		bad[at] ^= 2
		return bad
	}
	const block = blockBytes + 4
	for _, c := range []struct {
		want    string
		content []byte
	}{
		{"is truncated", nil},
		{"is truncated", good[:len(good)-1]},
		{"is damaged", flip(len(good) - 9)},
		{"is damaged", append(slices.Clone(good), 0)},
		{"is damaged", slices.Concat(good[:block], good[2*block:3*block], good[block:2*block], good[3*block:])},
		{"is not a Patchwork data file", flip(0)},
		{"has format 3", flip(len(dataMagic))},
		{"another node", must(os.ReadFile(filepath.Join(f.KitDir(1), dataFile)))},
		{"another mesh", must(os.ReadFile(filepath.Join(other.KitDir(0), dataFile)))},
	} {
		check(os.WriteFile(path, c.content, 0o600))
		_, err := Open(f.KitDir(0))
		wantError(t, err, path, c.want, "copy the kit again")
	}
	check(os.Remove(path))
	_, err := Open(f.KitDir(0))
	wantError(t, err, "is missing")
}

func TestTheWrongKindOfFolder(t *testing.T) {
	f := newMesh(t)
	_, err := Open(f.Dir)
	wantError(t, err, "not a node's kit", "n00")
	_, err = OpenFolder(f.KitDir(0))
	wantError(t, err, "is a node's kit")
	_, err = OpenFolder(t.TempDir())
	wantError(t, err, "has no mesh.toml", "patchwork init")
	check(os.WriteFile(filepath.Join(f.KitDir(0), keyFile), []byte("junk"), 0o600))
	_, err = Open(f.KitDir(0))
	wantError(t, err, "not an Ed25519 private key")
}

func TestInstallOnlyMovesForward(t *testing.T) {
	f := newMesh(t)
	dir := copyOf(t, f.KitDir(0))
	kit, slower := must(Open(dir)), must(Open(dir))
	check(f.AddSink("a", false))
	second := f.Manifest
	check(f.AddSink("b", false))

	check(os.WriteFile(filepath.Join(dir, manifestFile), []byte("damaged"), 0o600))
	check(kit.Install(f.Manifest))
	check(slower.Install(second))
	wantError(t, kit.Install(newMesh(t).Manifest), "is of mesh")
	if version := must(Open(dir)).Manifest.Version; version != 3 {
		t.Errorf("the kit is at version %d", version)
	}
}

func TestAKitThatCannotReplaceItsManifestKeepsItInReserve(t *testing.T) {
	f := newMesh(t)
	kit := must(Open(copyOf(t, f.KitDir(0))))
	check(kit.Install(kit.Manifest))
	before := snapshot(kit.Dir)
	lock := filepath.Join(kit.Dir, lockFile) // A folder in the lock's place stops every ordinary write.
	check(errors.Join(os.Remove(lock), os.Mkdir(lock, 0o700)))

	for _, name := range []string{"n01", "n02"} {
		check(f.Revoke(name))
		check(kit.Install(f.Manifest))
	}
	if snapshot(kit.Dir)[manifestFile] != before[manifestFile] {
		t.Fatal("mesh.toml was replaced, so this does not test the reserves")
	}
	check(writeAt(filepath.Join(kit.Dir, reserveFiles[0]), []byte("torn"), 500))
	kit = must(Open(kit.Dir))
	if kit.Manifest.ID() != f.Manifest.ID() {
		t.Fatalf("after a restart the kit has %s", kit.Manifest.ID())
	}

	check(os.Remove(lock))
	check(kit.Install(kit.Manifest))
	if snapshot(kit.Dir)[manifestFile] != string(f.Manifest.Marshal()) {
		t.Error("mesh.toml did not catch up")
	}
}

func TestAnOldManifestCopiedIntoAKitUndoesNothing(t *testing.T) {
	f := newMesh(t)
	kit := must(Open(copyOf(t, f.KitDir(0))))
	check(f.Revoke("n01"))
	check(kit.Install(f.Manifest))
	check(writeFile(filepath.Join(kit.Dir, manifestFile), kit.Manifest.Marshal()))
	if must(Open(kit.Dir)).Manifest.Members().Has(1) {
		t.Error("n01 is a member again")
	}
}

func TestPack(t *testing.T) {
	f := newMesh(t)
	want := snapshot(f.KitDir(1))
	check(os.WriteFile(filepath.Join(f.KitDir(1), "store"), nil, 0o600))
	var packed bytes.Buffer
	check(f.Pack(&packed, "n01"))

	got, archive := map[string]string{}, tar.NewReader(must(gzip.NewReader(&packed)))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if header.Typeflag == tar.TypeReg && header.Mode == 0o600 {
			got[must(filepath.Rel("n01", header.Name))] = string(must(io.ReadAll(archive)))
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the archive's %d files are not the kit's", len(got))
	}
	wantError(t, f.Pack(io.Discard, "n99"), "n00")
	wantError(t, f.Pack(io.Discard, homeSink), "stays here")
}

func FuzzData(f *testing.F) {
	mesh := newMesh(f)
	kit := must(Open(mesh.KitDir(0)))
	want := must(testRows(kit, 0, 100))
	f.Add(must(os.ReadFile(kit.data.path)))
	f.Fuzz(func(t *testing.T, content []byte) {
		check(os.WriteFile(kit.data.path, content, 0o600))
		if got, err := testRows(kit, 0, 100); err == nil && !reflect.DeepEqual(got, want) {
			t.Error("damaged rows passed")
		}
	})
}
