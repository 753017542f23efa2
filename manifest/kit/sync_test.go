package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"patchwork/manifest"
)

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	check(os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// editText replaces some text in a folder's mesh.toml.
func editText(dir, old, edited string) {
	path := filepath.Join(dir, manifestFile)
	check(os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), old, edited, 1)), 0o600))
}

func TestAFolderThatIsOnlyBehindCatchesUp(t *testing.T) {
	f := newMesh(t)
	backup := must(OpenFolder(copyOf(t, f.Dir)))
	check(f.Revoke("n01"))
	check(backup.Install(f.Manifest))
	check(backup.Stale())
	if got := must(OpenOperator(backup.Dir)).Manifest.ID(); got != f.Manifest.ID() {
		t.Errorf("the backup has %s", got)
	}
}

func TestSyncKeepsAnEdit(t *testing.T) {
	f := newMesh(t)
	dir := copyOf(t, f.Dir)
	check(f.Revoke("n01"))
	editText(dir, "store_mb = 256", "store_mb = 9")
	backup := must(OpenOperator(dir))
	before := snapshot(dir)

	check(backup.Install(f.Manifest))
	wantError(t, backup.Sign(), "out of date", "patchwork sync")
	if !reflect.DeepEqual(snapshot(dir), before) {
		t.Error("the refusal changed the folder")
	}
	if got := must(backup.Sync()); !reflect.DeepEqual(got, Synced{Edited: true}) {
		t.Errorf("got %+v", got)
	}
	check(backup.Sign())
	if m := backup.Manifest; m.Version != 3 || m.StoreMB != 9 || !m.Follows(f.Manifest) || m.Members().Has(1) {
		t.Errorf("got\n%s", m.Marshal())
	}
}

func TestSyncJoinsWhatTwoFoldersSigned(t *testing.T) {
	f := newMesh(t)
	backup := must(OpenOperator(copyOf(t, f.Dir)))
	check(f.Revoke("n01"))
	editText(f.Dir, "store_mb = 256", "store_mb = 8")
	check(f.Sign())
	check(backup.Revoke("n02"))
	must(backup.AddNode(Newcomer{Host: Host{Name: "mast"}}))
	editText(backup.Dir, "store_mb = 256", "store_mb = 9")

	check(backup.Install(f.Manifest))
	wantError(t, backup.Stale(), "out of date")
	if m := backup.Manifest; m.Revision() != f.Manifest.Revision() || m.Members().Len() != 2 {
		t.Errorf("a stale folder must offer only its revocation, and offers\n%s", m.Marshal())
	}

	got := must(backup.Sync())
	if !got.Signed || got.Edited || !slices.Equal(got.Lost, []string{"the change to store_mb"}) {
		t.Errorf("got %+v", got)
	}
	if !strings.Contains(snapshot(backup.Dir)[beforeSyncFile], "store_mb = 9") {
		t.Error("the edit that gave way was not kept aside")
	}
	check(f.Install(must(Open(backup.KitDir(4))).Manifest))
	check(f.Stale())
	m := must(OpenFolder(f.Dir)).Manifest
	if got := fmt.Sprint(m.Everyone(), m.StoreMB); got != "[n00 n03 mast home-sink] 8" {
		t.Errorf("the first folder ends with %s", got)
	}
}

// The folders were made in format 1. After the backup, the sink drone and the node c
// were revoked, and the node a was replaced.
func format1(t *testing.T) (current, backup *Folder) {
	current = must(OpenOperator(copyOf(t, "testdata/format1/current")))
	return current, must(OpenOperator(copyOf(t, "testdata/format1/backup")))
}

func retiredNames(m *manifest.Manifest) []string {
	var names []string
	for _, r := range m.Retirements() {
		names = append(names, r.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func TestTheFirstSigningListsTheKeysRetiredInFormat1(t *testing.T) {
	f, backup := format1(t)
	for range 2 {
		check(f.Sign())
	}
	m := must(Open(f.KitDir(0))).Manifest
	if got := fmt.Sprint(m.Version, m.SignedLabels, retiredNames(m)); got != "6 false [a c drone]" {
		t.Errorf("got %s", got)
	}
	if got := backup.Manifest.WithRetirementsOf(m).Everyone(); !slices.Equal(got, []string{"b", homeSink}) {
		t.Errorf("of the backup's keys, those of %v still count", got)
	}
}

func TestABackupInFormat1CannotUndoRevocations(t *testing.T) {
	f, backup := format1(t)
	for _, name := range []string{"w", "x", "y", "z"} {
		check(backup.AddSink(name, true))
	}
	fork := backup.Manifest
	for _, c := range [][2]*Folder{{backup, f}, {f, {Manifest: fork}}} {
		folder := must(OpenOperator(copyOf(t, c[0].Dir)))
		check(folder.Install(c[1].Manifest))
		wantError(t, folder.Stale(), "out of date")
		must(folder.Sync())
		if got := retiredNames(folder.Manifest); !slices.Contains(got, "drone") || !slices.Contains(got, "c") {
			t.Errorf("only %v are retired", got)
		}
		if folder.Manifest.Role(f.Manifest.Nodes[0].Key.Public()) != manifest.Member {
			t.Error("the replacement of a is out")
		}
	}
}
