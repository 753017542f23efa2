package readings

import (
	"fmt"
	"testing"
)

// ramp returns readings of one column that equal their times, with the past of each.
func ramp(lookback int, times ...int64) Readings {
	r, rows := Readings{Width: 1}, make([]int, len(times))
	for row, time := range times {
		r.Values, rows[row] = append(r.Values, float32(time)), row
	}
	return r.WithPast(lookback, times, 1, rows)
}

func expectRow(t *testing.T, r Readings, row int, want string) {
	t.Helper()
	if got := fmt.Sprint(r.Slice(row, row+1).Values); got != want {
		t.Errorf("row %d is %s, want %s", row, got, want)
	}
}

func TestOlderWindowsAreAveraged(t *testing.T) {
	var times []int64
	for time := range int64(21) {
		times = append(times, time)
	}
	r := ramp(20, times...)
	expectRow(t, r, 20, "[20 19 18 17 16 15 14 13 12 7.5 1.5]")
	expectRow(t, r, 19, "[19 18 17 16 15 14 13 12 11 6.5 NaN]")
}

func TestThePastDoesNotReachAcrossAGap(t *testing.T) {
	r := ramp(2, 1, 2, 4, 5, 3)
	for row, want := range []string{"[1 NaN NaN]", "[2 1 NaN]", "[4 NaN NaN]", "[5 4 NaN]", "[3 NaN NaN]"} {
		expectRow(t, r, row, want)
	}
	silent := Readings{Width: 1, Values: []float32{1, missing, 3}}
	expectRow(t, silent.WithPast(2, []int64{1, 2, 3}, 1, []int{2}), 0, "[3 NaN NaN]")
}

func TestNoTrainingRowSeesAHeldOne(t *testing.T) {
	all := ramp(2, 1, 2, 3, 4, 5)
	r := all.Isolate([]bool{false, true, false, false, false})
	for row, want := range []string{"[1 NaN NaN]", "[2 1 NaN]", "[3 NaN NaN]", "[4 3 NaN]", "[5 4 3]"} {
		expectRow(t, r, row, want)
	}
	expectRow(t, all, 2, "[3 2 1]")
}

func TestConcatMakesRoomForDetails(t *testing.T) {
	detailed := Readings{Width: 5, Columns: 1, Details: 2, Lookback: 1, Values: []float32{7, 8, 9, 5, 6}}
	r := Concat(ramp(1, 1, 2), Readings{}, detailed)
	expectRow(t, r, 1, "[2 NaN NaN 1 NaN]")
	expectRow(t, r, 2, "[7 8 9 5 6]")
	expectRow(t, r.Levels(), 2, "[7]")
}
