package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/internal/readings"
)

func all(int64) bool { return true }

func reading(value int64) readings.Readings {
	return readings.Readings{Width: 2, Values: []float32{float32(value), 1}}
}

func open(t *testing.T, path string) *Journal {
	j := Open(path, readings.Readings{Width: 2})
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
	samples, found, err := open(t, path).Read(all, 0, 0)
	if err != nil || !slices.Equal(samples, []int64{10, 20}) || !slices.Equal(found.Values, []float32{1, 1, 2, 1}) {
		t.Errorf("got %v, %v, %v", samples, found.Values, err)
	}
}

func TestTheCapSparesLabelledAndNewReadings(t *testing.T) {
	const limit, total = 256 << 10, 12_000
	some := func(sample int64) bool { return sample < 100 }
	for name, labelled := range map[string]func(int64) bool{"some": some, "all": all} {
		j := open(t, filepath.Join(t.TempDir(), "readings.db"))
		for sample := range int64(total) {
			j.Add(sample, reading(sample))
			if sample%1000 == 999 {
				if err := j.Flush(limit, func() func(int64) bool { return labelled }); err != nil {
					t.Fatal(err)
				}
			}
		}
		samples, _, _ := j.Read(all, 0, 0)
		last, sparedOld := samples[len(samples)-1], samples[99] == 99
		if j.Size() > limit || len(samples) < 2000 || last != total-1 || sparedOld != (name == "some") {
			t.Errorf("%s labelled: %d bytes, %d readings, %d to %d", name, j.Size(), len(samples), samples[0], last)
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
	err := j.Flush(1<<20, nil)
	if samples, _, _ := j.Read(all, 0, 0); err != nil || len(samples) != 1 || j.Trouble() == nil {
		t.Errorf("the flush gave %v, and left %v", err, samples)
	}
}

func TestAnAbsurdPageSizeIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	j.Add(1, reading(1))
	if err := errors.Join(j.Flush(1<<20, nil), j.Close()); err != nil {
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
	if err := j.Flush(1<<20, nil); err != nil || j.Trouble() == nil {
		t.Errorf("the flush gave %v", err)
	}
}

func TestTheLastSampleUpToATime(t *testing.T) {
	j := open(t, filepath.Join(t.TempDir(), "readings.db"))
	j.Add(10, reading(1))
	j.Add(20, reading(2))
	if err := j.Flush(1<<20, nil); err != nil {
		t.Fatal(err)
	}
	for time, want := range map[int64]int64{5: 0, 10: 10, 19: 10, 20: 20, 99: 20} {
		if got := j.LastUpTo(time); got != want {
			t.Errorf("up to %d: got %d, want %d", time, got, want)
		}
	}
}

func TestTheBacklogKeepsItsOrderAcrossFlushesAndRestarts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	restart := func() {
		if err := errors.Join(j.Flush(1<<20, nil), j.Close()); err != nil {
			t.Fatal(err)
		}
		j = open(t, path)
	}
	expect := func(want ...int64) {
		t.Helper()
		released, _ := j.Waiting()
		found, err := j.Backlog(released, 10)
		same := func(a Arrival, value int64) bool { return a.Uptime == value && a.Reading.Values[0] == float32(value) }
		if err != nil || !slices.EqualFunc(found, want, same) {
			t.Fatalf("got %v and %v, want %v", found, err, want)
		}
	}
	keep := func(value int64) { j.Keep(Arrival{Uptime: value, Reading: reading(value)}) }

	keep(1)
	keep(2)
	restart()
	keep(3)
	expect(1, 2, 3)
	j.Release(1)
	restart()
	expect(2, 3)
	j.Release(3)
	restart()
	expect()
	keep(4)
	expect(4)
}

func TestAnEraThatOutgrowsTheCapIsNotWhole(t *testing.T) {
	const limit = 256 << 10
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	for i := range int64(5000) {
		j.Keep(Arrival{Time: wire.EraStart(7+i/4500) + i, Reading: reading(i)})
		if i%500 != 499 {
			continue
		}
		if err := j.Flush(limit, nil); err != nil {
			t.Fatal(err)
		}
	}
	_ = j.Close()
	j = open(t, path)
	if released, last := j.Waiting(); j.Size() > 2*limit || last != 5000 || released == 0 || j.Whole(7) || !j.Whole(8) {
		t.Errorf("%d bytes hold %d to %d; whole: %v and %v", j.Size(), released+1, last, j.Whole(7), j.Whole(8))
	}
}

func TestWaveformsOfAnySizeStayUnderTheCap(t *testing.T) {
	const limit = 1 << 20
	for _, width := range []int{60, 350, 550, 1100} {
		j := open(t, filepath.Join(t.TempDir(), "readings.db"))
		wave := readings.Readings{Width: width, Columns: 2, Details: width - 2, Values: make([]float32, width)}
		total := int64(3 * limit / 4 / width)
		for sample := range total {
			j.Add(sample, wave)
			if sample%(total/30) == 0 {
				if err := j.Flush(limit, func() func(int64) bool { return all }); err != nil {
					t.Fatal(err)
				}
			}
		}
		samples, found, err := j.Read(all, 0, 0)
		if err != nil || j.Size() > limit || found.Width != width || 4*width*len(samples) < limit/4 {
			t.Errorf("%d rows of %d values take %d bytes: %v", len(samples), found.Width, j.Size(), err)
		}
	}
}

func TestUnansweredSamplesResumeAfterARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "readings.db")
	j := open(t, path)
	for _, sample := range []int64{20, 10, 30, 40} {
		j.Add(sample, reading(sample))
		j.LeaveUnanswered(sample)
	}
	j.Answered(11)
	if err := errors.Join(j.Flush(1<<20, nil), j.Close()); err != nil {
		t.Fatal(err)
	}
	j = open(t, path)
	samples, found, err := j.ReadFrom(j.Unanswered().From, 2, 1, 10)
	if err != nil || !slices.Equal(samples, []int64{20, 30}) || found.Past(0, 0)[0] != 10 {
		t.Errorf("got %v, %v, %v", samples, found.Values, err)
	}
	j.Answered(41)
	if left := j.Unanswered(); left != (Stretch{}) {
		t.Errorf("%+v is left", left)
	}
}
