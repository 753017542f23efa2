package dataset_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"patchwork/dataset"
)

// files maps paths to contents.
type files map[string]string

func folder(t testing.TB, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func tarred(contents files) string {
	var out strings.Builder
	w := tar.NewWriter(&out)
	for name, text := range contents {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))})
		_, _ = w.Write([]byte(text))
	}
	_ = w.Close()
	return out.String()
}

// rows writes a table of n rows.
func rows(header string, n int, row func(i int) string) string {
	lines := []string{header}
	for i := range n {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n") + "\n"
}

func load(t *testing.T, contents files, options dataset.Options) *dataset.Set {
	t.Helper()
	options.Path = folder(t, contents)
	set, err := dataset.Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// equal compares values as they print, so that NaN equals NaN.
func equal[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestHeldTakesWholeBlocksAndSparesRareClasses(t *testing.T) {
	// Class 1 is a twentieth of the rows, in one episode.
	targets := make([]float32, 10_000)
	for row := 3000; row < 3500; row++ {
		targets[row] = 1
	}
	classes := dataset.Target{Classes: []string{"a", "b"}}
	for _, scene := range []dataset.Scene{{Block: 10}, {Block: 10, Target: classes}} {
		held, counts := scene.Held(targets, 10), [2]int{}
		for row := range held {
			if held[row] != held[row/10*10] {
				t.Fatalf("row %d is held apart from its block", row)
			}
			if held[row] {
				counts[int(targets[row])]++
			}
		}
		all := counts[0] + counts[1]
		if all < 800 || all > 1200 || (len(scene.Target.Classes) > 0 && counts != [2]int{950, 50}) {
			t.Errorf("%+v holds %v rows of the two classes, want a tenth", scene, counts)
		}
	}
}

func TestTargetsKeepTheUsersSpelling(t *testing.T) {
	target := dataset.Target{Name: "state", Classes: []string{"1", "A", "Busy", "a"}}
	for text, want := range map[string]string{"1.0": "1", "a": "a", "A": "A", " BUSY. ": "Busy", "NA": ""} {
		class, err := target.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, text, target.Format(class), want)
	}
	_, err := target.Parse("idle")
	refused(t, err, "use one of 1, A, Busy, a")

	value, _ := dataset.Target{}.Parse("2,5")
	equal(t, "a value", dataset.Target{}.Format(value), "2.5")
	_, err = dataset.Target{}.Parse("1e99")
	refused(t, err, "too large")
}
