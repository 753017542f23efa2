package dataset_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"patchwork/dataset"
)

func balanced(t *testing.T, classes int) *dataset.Set {
	text := rows("x,y", 400*classes, func(i int) string { return fmt.Sprint("0.5,", i%classes) })
	return load(t, files{"rows.csv": text}, dataset.Options{Label: "y"})
}

// census partitions a set, checks that each row has one holder, and counts each
// silo's training rows by class.
func census(t *testing.T, set *dataset.Set, participants int, skew string, seed uint64) [][]int {
	t.Helper()
	set, silos, err := set.Partition(participants, skew, seed)
	if err != nil {
		t.Fatal(err)
	}
	holders := make([]int, set.Train.Len()+set.Test.Len())
	var counts [][]int
	for _, silo := range silos {
		count := make([]int, len(set.Scene.Target.Classes))
		for _, row := range silo.Train {
			count[int(set.Train.Targets[row])]++
			holders[row]++
		}
		for _, row := range silo.Test {
			holders[set.Train.Len()+row]++
		}
		counts = append(counts, count)
	}
	if slices.Min(holders) != 1 || slices.Max(holders) != 1 {
		t.Errorf("%s: some row has not exactly one holder", skew)
	}
	return counts
}

func TestEvenAndManualSkews(t *testing.T) {
	equal(t, "none", census(t, balanced(t, 2), 4, "none", 1), "[[70 70] [70 70] [70 70] [70 70]]")
	equal(t, "manual", census(t, balanced(t, 3), 2, "manual", 1), "[[280 0 140] [0 280 140]]")
	equal(t, "two classes", census(t, balanced(t, 2), 4, "manual", 1), "[[126 14] [14 126] [126 14] [14 126]]")
	_, _, err := balanced(t, 2).Partition(2, "wild", 1)
	refused(t, err, "use none, base")
	_, _, err = balanced(t, 2).Partition(2, "stations", 1)
	refused(t, err, "one table for each station")
}

func TestDirichletSkewsAreSeededAndOrdered(t *testing.T) {
	set := balanced(t, 10)
	a := census(t, set, 4, "base", 1)
	if !reflect.DeepEqual(a, census(t, set, 4, "base", 1)) || reflect.DeepEqual(a, census(t, set, 4, "base", 2)) {
		t.Error("the partition does not follow its seed")
	}
	spread := func(skew string) (squares int) {
		for seed := range uint64(60) {
			for _, count := range slices.Concat(census(t, set, 4, skew, seed)...) {
				squares += (count - 70) * (count - 70)
			}
		}
		return squares
	}
	if base, high := spread("base"), spread("high"); base == 0 || high <= base {
		t.Errorf("spread is %d under base skew and %d under high", base, high)
	}
}

func TestWindowsCrossNoGapOrBorder(t *testing.T) {
	_, afterGap, _ := strings.Cut(station(6, 15, 0), "\n")
	dir := folder(t, files{
		"a.csv": station(0, 5, 0) + afterGap, "b.csv": station(100, 10, 0), "c.csv": station(200, 10, 0),
	})
	set, err := dataset.LoadStations(dataset.Options{Path: dir, Label: "power"}, dataset.Window{Steps: 3})
	if err != nil {
		t.Fatal(err)
	}
	_, silos, err := set.Partition(3, "stations", 1)
	if err != nil {
		t.Fatal(err)
	}
	train, test := set.Train.Pick(silos[0].Train), set.Test.Pick(silos[0].Test)
	equal(t, "training targets", train.Targets, "[3.25 4.25 9.25 10.25 11.25 12.25 13.25 14.25]")
	equal(t, "test targets", test.Targets, "[18.25 19.25 20.25]")
	equal(t, "first test window", test.Readings(set.Whole()).Values[:6], "[15.5 15.25 16.5 16.25 17.5 17.25]")

	_, silos, _ = set.Partition(2, "stations", 1)
	equal(t, "groups", []int{len(silos[0].Train), len(silos[1].Train)}, "[12 4]")
	_, _, err = set.Partition(4, "stations", 1)
	refused(t, err, "3 or fewer")
}
