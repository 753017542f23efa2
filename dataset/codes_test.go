package dataset_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"patchwork/dataset"
)

// smooth gives readings from low to high, with one decimal, that seldom repeat.
func smooth(low, high float64) func(int) string {
	return func(i int) string { return fmt.Sprintf("%.1f", low+(high-low)*(1+math.Sin(float64(i)))/2) }
}

func cycle(cells ...string) func(int) string {
	return func(i int) string { return cells[i%len(cells)] }
}

func TestWhichValuesAreGaps(t *testing.T) {
	const count = 400
	thinning := func(i int) string { return fmt.Sprint(int(4e4 / float64(1+i*7%count))) }
	for _, c := range []struct {
		name     string
		reading  func(int) string
		odd      func(int) string // on every tenth row
		missing  []string
		want     string // the column's codes
		wantGaps int
	}{
		{"far below", smooth(2, 30), cycle("-200", "-200.0"), nil, "[-200]", 40},
		{"below a wide column that is never negative", smooth(2, 2500), cycle("-200"), nil, "[-200]", 40},
		{"among signed readings", smooth(-40, 40), cycle("-99.9"), nil, "[-99.9]", 40},
		{"nines above a compass", smooth(0, 360), cycle("999"), nil, "[999]", 40},
		{"two nines", smooth(0, 25), cycle("99.0"), nil, "[99]", 40},
		{"several codes", smooth(5, 25), cycle("-999", "-9999", "6999"), nil, "[-9999 -999 6999]", 40},
		{"a probe's reset value", smooth(18, 24), cycle("85"), nil, "[85]", 40},
		{"a full register among temperatures", smooth(18, 24), cycle("65535"), nil, "[65535]", 40},
		{"beside a switch", cycle("0", "1", "1"), cycle("-999"), nil, "[-999]", 40},
		{"known words", smooth(1, 9), cycle("MM", "unavailable", "---", "Unknown"), nil, "[]", 40},
		{"a word that repeats", smooth(1, 9), cycle("Fehler"), nil, "[Fehler]", 40},

		{"a lamp that is off", smooth(498, 502), cycle("0"), nil, "[]", 0},
		{"standby power", smooth(990, 1010), cycle("0.5"), nil, "[]", 0},
		{"a saturated converter", smooth(0, 200), cycle("4095"), nil, "[]", 0},
		{"a round full scale", smooth(400, 900), cycle("5000"), nil, "[]", 0},
		{"a clipped sensor", smooth(0, 999), cycle("999.9"), nil, "[]", 0},
		{"the cap of a long tail", thinning, cycle("99999"), nil, "[]", 0},
		{"low air pressure", smooth(1010, 1012), cycle("999.0"), nil, "[]", 0},
		{"a machine's states", cycle("0", "1", "2"), cycle("230"), nil, "[]", 0},

		{"given", smooth(498, 502), cycle("0.0"), []string{"x=0"}, "[0]", 40},
		{"given for another column", smooth(498, 502), cycle("0"), []string{"other=0"}, "[]", 0},
		{"given as a list", cycle("a", "b", "c"), cycle("void", "-1"), []string{"x=VOID,-1"}, "[VOID -1]", 40},
		{"overruled", smooth(2, 30), cycle("-200"), []string{"x=none"}, "[]", 0},
	} {
		text := rows("x,other,y", count, func(i int) string {
			cell := c.reading(i)
			if i%10 == 3 {
				cell = c.odd(i / 10)
			}
			return fmt.Sprint(cell, ",", 1+i%7, ",", i/20%2)
		})
		set := load(t, files{"log.csv": text}, dataset.Options{Label: "y", Missing: c.missing})
		column := set.Whole().Columns[0]
		equal(t, c.name+": codes of "+column.Name, column.Missing, c.want)
		gaps := 0
		for _, part := range []dataset.Part{set.Train, set.Test} {
			r := part.Readings(set.Whole())
			for row := range part.Len() {
				if math.IsNaN(float64(r.Values[row*r.Width])) {
					gaps++
				}
			}
		}
		equal(t, c.name+": gaps", gaps, fmt.Sprint(c.wantGaps))
	}
}

func TestCodesAreReportedAndHoldForLiveReadings(t *testing.T) {
	text := rows("temp,lamp,y", 100, func(i int) string {
		if i%25 == 3 {
			return "-200,0,-200"
		}
		return fmt.Sprintf("%d,%d,%d.5", i%7, 500+i%9, i%30)
	})
	set := load(t, files{"log.csv": text}, dataset.Options{Label: "y"})
	describes(t, set, "a value from 0.5 to 29.5", "took -200 for a gap in y (4), temp (4)", "kept 0,", "in lamp (4)")
	reading, err := set.Whole().Columns[0].Parse("-200.00")
	equal(t, "a live reading", fmt.Sprint(reading, err), "NaN <nil>")
	label, err := set.Scene.Target.Parse("-200")
	equal(t, "a label", fmt.Sprint(label, err), "NaN <nil>")

	_, err = dataset.Load(dataset.Options{
		Path: folder(t, files{"log.csv": strings.Replace(text, "\n1,", "\nwarm,", 1)}), Label: "y",
	})
	refused(t, err, "`missing WORD`")
	_, err = dataset.Load(dataset.Options{
		Path: folder(t, files{"log.csv": text}), Label: "y", Missing: []string{"tmep=-1"},
	})
	refused(t, err, `"tmep" matches no column`)
}

func TestSwitchesMeanWhatTheyMeantInTraining(t *testing.T) {
	train := rows("pir,relay,y", 60, func(i int) string {
		return fmt.Sprint(cycle("on", "off", "off", "on", "true")(i), ",", i%2, ",", i/10%2)
	})
	test := "pir,relay,y\nfalse,ON,0\n1,False,1\n"
	set := load(t, files{"train.csv": train, "test.csv": test}, dataset.Options{Label: "y"})
	equal(t, "categories", set.Whole().Columns[0].Categories, "[off on]")
	equal(t, "test rows", set.Test.Readings(set.Whole()).Values, "[1 0 1 0 1 0]")
	_, err := set.Whole().Columns[0].Parse("ajar")
	refused(t, err, "use one of off, on")
}
