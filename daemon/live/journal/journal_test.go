package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"patchwork/learner"
)

func all(int64) bool { return true }

func reading(value int64) learner.Readings {
	return learner.Readings{Width: 2, Values: []float32{float32(value), 1}}
}

func open(t *testing.T, path string) *Journal {
	j := New(path, learner.Readings{Width: 2})
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func TestFlushedReadingsSurviveAndTheFirstOfAWindowCounts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	if err := j.Flush(1<<20, nil); err != nil || j.Size() > 0 {
		t.Fatalf("an idle journal wrote %d bytes: %v", j.Size(), err)
	}
	for _, pair := range [][2]int64{{20, 2}, {10, 1}, {20, 9}} {
		j.Add(pair[0], reading(pair[1]))
		if err := j.Flush(1<<20, nil); err != nil {
			t.Fatal(err)
		}
	}
	_ = j.Close()
	samples, readings, err := open(t, path).Read(all)
	if err != nil || !slices.Equal(samples, []int64{10, 20}) || !slices.Equal(readings.Values, []float32{1, 1, 2, 1}) {
		t.Errorf("got %v, %v, %v", samples, readings.Values, err)
	}
}

func TestTheCapSparesLabelledAndNewReadings(t *testing.T) {
	const limit, total = 256 << 10, 12_000
	for name, precious := range map[string]func(int64) bool{"some": func(s int64) bool { return s < 100 }, "all": all} {
		j := open(t, filepath.Join(t.TempDir(), "readings.db"))
		for sample := range int64(total) {
			if j.Add(sample, reading(sample)); sample%1000 == 999 {
				if err := j.Flush(limit, func() func(int64) bool { return precious }); err != nil {
					t.Fatal(err)
				}
			}
		}
		samples, _, _ := j.Read(all)
		if j.Size() > 2*limit || len(samples) < 3000 || samples[len(samples)-1] != total-1 || (samples[99] == 99) != (name == "some") {
			t.Errorf("%s precious: %d bytes hold %d readings, from %d to %d", name, j.Size(), len(samples), samples[0], samples[len(samples)-1])
		}
	}
}

func TestADamagedFileIsSetAside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	if err := os.WriteFile(path, bytes.Repeat([]byte{7}, 1<<16), 0o600); err != nil {
		t.Fatal(err)
	}
	j := open(t, path)
	j.Add(1, reading(1))
	first, second := j.Flush(1<<20, nil), j.Flush(1<<20, nil)
	if samples, _, _ := j.Read(all); first == nil || second != nil || len(samples) != 1 || j.Trouble() == nil {
		t.Errorf("flushes gave %v and %v, and left %v", first, second, samples)
	}
}

func TestAnAbsurdPageSizeIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	j.Add(1, reading(1))
	if err := errors.Join(j.Flush(1<<20, nil), j.close()); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	for page := 2 * os.Getpagesize(); page < len(data); page += os.Getpagesize() {
		data[page+15] ^= 0x40 // in the count of further pages
	}
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	j.Add(2, reading(2))
	if err := j.Flush(1<<20, nil); err == nil || j.Trouble() == nil {
		t.Errorf("the flush gave %v", err)
	}
}
