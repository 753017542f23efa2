package live

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/internal/disk"
)

func hum(i int64) (x, y float32) {
	x = float32(math.Round(100 * math.Sin(float64(i)*float64(1+i/50%3)/2)))
	if i%5 == 0 {
		return x, float32(i % 35)
	}
	return x, none
}

func TestLiveReadingsAreThoseOfAFileEvenAcrossARestart(t *testing.T) {
	const windows, rate = 40, 50
	r := newRig(t)
	r.start()
	r.run(6 * second)
	first := r.time - 100*second
	text := "time,x,y,label\n"
	for i := range int64(windows * rate) {
		if i == 25*rate {
			r.stop()
			r.start()
			r.run(6 * second)
		}
		x, y := hum(i)
		stamp := first + i*second/rate
		text += fmt.Sprintf("%d,%v,%v,%c\n", stamp, x, y, 'p'+i/rate%2)
		if err := r.sense(stamp, x, y); err != nil {
			t.Fatal(err)
		}
	}
	r.run(3 * second)

	path := filepath.Join(t.TempDir(), "hum.csv")
	if err := disk.Write(path, strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	set, err := dataset.Load(dataset.Options{Path: path, Test: path, Label: "label", Window: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	want, _ := set.Examples(set.Whole())
	_, recorded, err := r.Recorded(func(int64) bool { return true })
	if err != nil || fmt.Sprint(recorded) != fmt.Sprint(want) {
		t.Errorf("the %d recorded readings are not the file's %d: %v", recorded.Len(), want.Len(), err)
	}
	for row := range windows {
		played := r.node.played[first+int64(row)*second]
		if fmt.Sprint(played) != fmt.Sprint(want.Slice(row, row+1).Values) {
			t.Fatalf("window %d was not played as the file has it", row)
		}
	}
}

func TestAnUndatedWaveformIsDatedWhole(t *testing.T) {
	r := newRig(t)
	r.clockError = unset
	r.start()
	r.run(6 * second)
	for i := range 30 {
		_ = r.sense(0, float32(i%10*10), 5)
		r.run(100)
	}
	r.run(second)
	r.giveTime()
	_, recorded, err := r.Recorded(func(int64) bool { return true })
	if levels := recorded.Levels().Values; err != nil || len(levels) < 4 || levels[2] != 45 {
		t.Errorf("got the levels %v: %v", levels, err)
	}
}

func TestADoorsLastReportOutlastsARestart(t *testing.T) {
	for name, clockError := range map[string]int64{"dated": 0, "undated": unset} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.run(6 * second)
			_ = r.sense(0, none, 1)
			r.run(3 * second)
			r.cutPower()
			r.time += 2 * 3600 * second
			r.reboot()
			r.clockError = clockError
			r.start()
			r.run(8 * second)
			_ = r.sense(0, 20, none)
			inMeshTime, inTrueTime := r.windows.Start(r.now), r.time
			r.run(2 * second)
			r.giveTime()
			for _, sample := range []int64{inMeshTime, inTrueTime} {
				if got := r.node.played[sample]; len(got) < 2 || !slices.Equal(got[:2], []float32{20, 1}) {
					t.Errorf("played %v for %d", got, sample)
				}
			}
		})
	}
}
