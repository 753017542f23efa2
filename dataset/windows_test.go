package dataset_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
)

const epoch = 1_700_000_000

// logOf returns a table with so many rows, which row spells from their numbers.
func logOf(header string, count int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range count {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

// shaking is a table at 10 kHz from some second on, whose values are 0, 90, 90, 20 and so on.
func shaking(second, rows int) string {
	return logOf("time,x,state", rows, func(i int) string {
		return fmt.Sprintf("%d.%04d,%d,%c", second, i, []int{0, 90, 90, 20}[i%4], 'a'+i/100%2)
	})
}

func TestAWindowsRowsAreOneSample(t *testing.T) {
	contents := files{"train.csv": shaking(epoch, 2000), "test.csv": shaking(epoch+5, 200)}
	set := load(t, contents, dataset.Options{Label: "state", Window: 10 * time.Millisecond})
	equal(t, "scene", []int{set.Train.Len(), set.Scene.Values, int(set.Scene.StepUS)}, "[20 100 10000]")
	equal(t, "targets", set.Test.Targets, "[0 1]")
	equal(t, "levels", set.Test.Readings(set.Whole()).Levels().Values, "[50 50]")
	equal(t, "times", set.Scene.Timetable()[20:], "[1700000005000000 1700000005010000]")

	set = load(t, contents, dataset.Options{Label: "state", Window: 150 * time.Microsecond})
	equal(t, "rows under a short window", []int{set.Train.Len(), set.Scene.Values}, "[2000 0]")
}

func TestColumnsKeepTheirOwnRatesInAnyFormOfTable(t *testing.T) {
	stamp := func(i int) string { return fmt.Sprintf("%d.%d", epoch+i/10, i%10) }
	sparse := func(i, oneIn int, cell string) string { return map[bool]string{true: cell}[i%oneIn == 0] }
	fast := func(i int) string { return fmt.Sprint(i%10*i%7 + i/10) }
	slow := func(i int) string { return fmt.Sprint(i % 30) }
	state := func(i int) string { return []string{"on", "off"}[i/50%2] }
	forms := map[string]files{
		"wide": {"log.csv": logOf("time,fast,slow,mode", 300, func(i int) string {
			return strings.Join([]string{stamp(i), fast(i), sparse(i, 5, slow(i)), sparse(i+3, 10, state(i))}, ",")
		})},
		"long": {"log.csv": logOf("time,sensor,value", 300, func(i int) string {
			return stamp(i) + ",fast," + fast(i) + sparse(i, 5, "\n"+stamp(i)+",slow,"+slow(i)) +
				sparse(i+3, 10, "\n"+stamp(i)+",mode,"+state(i))
		})},
		"a folder": {
			"a.csv": logOf("time,fast", 300, func(i int) string { return stamp(i) + "," + fast(i) }),
			"b.csv": logOf("time,slow", 60, func(i int) string { return stamp(5*i) + "," + slow(5*i) }),
			"c.csv": logOf("time,mode", 30, func(i int) string { return stamp(10*i) + "," + state(10*i) }),
		},
	}
	seen := map[string]bool{}
	for name, contents := range forms {
		set := load(t, contents, dataset.Options{Label: "mode", Window: time.Second})
		r := set.Train.Readings(set.Whole())
		equal(t, name, []int{set.Train.Len() + set.Test.Len(), r.Columns, set.Scene.Values}, "[30 2 10]")
		seen[fmt.Sprint(r, set.Train.Targets)] = true
	}
	equal(t, "different results", len(seen), "1")
}

func TestAColumnOfChangesIsHeldInAFile(t *testing.T) {
	text := func(from int) string {
		return logOf("time,heat,door,state", 40, func(i int) string {
			door := map[int]string{0: "1", 17: "0", 20: "1"}[i]
			return fmt.Sprintf("%d,%d.5,%s,%c", from+i, i*i%11, door, 'a'+i%2)
		})
	}
	set := load(t, files{"train.csv": text(epoch), "test.csv": text(epoch + 40)}, dataset.Options{Label: "state"})
	door := set.Test.Readings(dataset.View{Columns: []dataset.Column{{Name: "door"}}})
	equal(t, "the door", door.Values[15:22], "[1 1 0 0 0 1 1]")
}

func TestIrregularTimesSurviveTheManifest(t *testing.T) {
	rng, want := rand.New(rand.NewPCG(1, 2)), make([]int64, 300)
	text := logOf("time,x,state", len(want), func(i int) string {
		want[i] = (epoch+31*int64(i))*1e6 + 1000*rng.Int64N(1000)
		return fmt.Sprintf("%s,%d.5,%c", time.UnixMicro(want[i]).UTC().Format(time.RFC3339Nano), i%7, 'a'+i%2)
	})
	scene := load(t, files{"log.csv": text}, dataset.Options{Label: "state"}).Scene
	equal(t, "times", slices.Sorted(slices.Values(scene.Timetable())), fmt.Sprint(want))
	equal(t, "window and lookback", fmt.Sprint(scene.Window(), scene.Lookback), "30s 32")
}

func TestWindowsNeedTimes(t *testing.T) {
	path := folder(t, files{"log.csv": logOf("x,state", 40, func(i int) string { return fmt.Sprint(i%7, ".5,", i%2) })})
	for want, options := range map[string]dataset.Options{
		"no time column":   {Window: time.Second},
		"one window apart": {Lookback: new(4)},
		"use 0 to":         {Lookback: new(-1)},
	} {
		options.Path, options.Label = path, "state"
		_, err := dataset.Load(options)
		refused(t, err, want)
	}
}
