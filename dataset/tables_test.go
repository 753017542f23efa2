package dataset_test

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
)

func minute(i int) time.Time { return time.Date(2024, 1, 31, 23, i, 0, 0, time.UTC) }

// office is a log with every kind of column that must not become a feature.
func office(from, n int) string {
	return rows(",seq,Date,Time,badge_id,hall_temp,hall_door,lab_co2,State", n, func(i int) string {
		i += from
		return fmt.Sprintf("%d,%d,%s,%d,%d.5,%s,%d,%s", i, 1000+3*i, minute(i).Format("2006-01-02,15:04"), i%3,
			i%70, []string{"open", "shut", "?"}[i%3], 400+i%7, []string{"idle", "busy"}[i/10%2])
	})
}

func layout(t *testing.T, set *dataset.Set, nodes int) string {
	t.Helper()
	names, views, err := set.Split(nodes)
	if err != nil {
		t.Fatal(err)
	}
	var parts []string
	for slot, view := range views {
		var columns []string
		for _, column := range view.Columns {
			columns = append(columns, column.Name)
		}
		parts = append(parts, names[slot]+"="+strings.Join(columns, ","))
	}
	return strings.Join(parts, " ")
}

func TestWideTable(t *testing.T) {
	test := "State,lab_co2,hall_door,hall_temp\nbusy.,1,shut,\n,2,ajar,7\nasleep,NA,open,8\n"
	set := load(t, files{"train.csv.gz": gzipped(office(0, 300)), "test.csv": test}, dataset.Options{Label: "state"})
	equal(t, "test labels", set.Test.Targets, "[0 NaN 2]")
	equal(t, "test rows", set.Test.Readings(set.Whole()).Values, "[NaN 0 1 1 7 NaN NaN 2 8 1 0 NaN]")

	var got strings.Builder
	names, views, _ := set.Split(0)
	set.Describe(&got, names, views)
	equal(t, "description", "\n"+got.String(), `
rows      300 for training, 3 for testing
target    State, 3 classes: busy (150), idle (150), asleep (0)
nodes     2
          hall: hall_temp, hall_door (2 categories)
          lab: lab_co2
time      Date and Time, from 2024-01-31 23:00:00 to 2024-02-01 03:59:00; validation is on whole blocks of 3 rows
window    each row is a sample, usually 1m0s after the last
ignored   Unnamed: 0, badge_id (an id)
ignored   seq (a row number or id)
ignored   Date, Time (time)
gaps      hall_temp (1), hall_door (101), lab_co2 (1)
no label  0 training rows, 1 test row
`)
}

func TestColumnsGoToNodes(t *testing.T) {
	log := files{"log.csv": office(0, 50)}
	plain := files{"plain.csv": rows("a,b,c,d,e,y", 50, func(i int) string { return fmt.Sprint("1,2,3,4,5,", i%2) })}
	for _, c := range []struct {
		contents files
		options  dataset.Options
		nodes    int
		want     string
	}{
		{log, dataset.Options{Label: "State"}, 3, "n00=hall_temp n01=hall_door n02=lab_co2"},
		{log, dataset.Options{Label: "State", Nodes: []string{"b=*_co2,badge_id", "a=hall_t*"}},
			0, "b=badge_id,lab_co2 a=hall_temp"},
		{log, dataset.Options{Label: "State", Nodes: []string{"all=*"}, Ignore: []string{"*door"}},
			1, "all=hall_temp,lab_co2"},
		{files{"log.csv": strings.NewReplacer("hall", "Küche", "lab", "厨房").Replace(office(0, 50))},
			dataset.Options{Label: "State"}, 0, "Küche=Küche_temp,Küche_door 厨房=厨房_co2"},
		{plain, dataset.Options{Label: "y"}, 0, "n00=a n01=b n02=c n03=d,e"},
	} {
		equal(t, fmt.Sprint(c.options), layout(t, load(t, c.contents, c.options), c.nodes), c.want)
	}
}

func TestNamesCannotMoveTheCursor(t *testing.T) {
	text := strings.NewReplacer("busy", "\"bu\nsy\"", "_co2", "_\x1b[2J").Replace(office(0, 50))
	set := load(t, files{"log.csv": text}, dataset.Options{Label: "State"})
	var got strings.Builder
	names, views, _ := set.Split(0)
	set.Describe(&got, names, views)
	if !strings.Contains(got.String(), `bu\nsy`) || !strings.Contains(got.String(), `lab_\x1b[2J`) {
		t.Errorf("got %q", &got)
	}
}

func TestTaskIsInferred(t *testing.T) {
	for _, c := range []struct{ label, task, want string }{
		{"State", "", "[busy idle]"},
		{"hall_temp", "", "[]"},
		{"lab_co2", "", "[400 401 402 403 404 405 406]"},
		{"lab_co2", "value", "[]"},
	} {
		set := load(t, files{"log.csv": office(0, 50)}, dataset.Options{Label: c.label, Task: c.task})
		equal(t, c.label, set.Scene.Target.Classes, c.want)
	}
}

func TestTestRowsAreWholeBlocksOfTime(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(office(0, 1000)), "\n")
	slices.Reverse(lines[1:])
	options := dataset.Options{Label: "State", Nodes: []string{"a=seq"}}
	set := load(t, files{"log.csv": strings.Join(lines, "\n")}, options)
	equal(t, "sizes", []int{set.Train.Len(), set.Test.Len(), int(set.Scene.Block)}, "[800 200 10]")
	minutes := set.Test.Readings(set.Whole()).Values
	for row, m := range minutes {
		if int(m-1000)/3%10 != row%10 || !slices.IsSorted(minutes) {
			t.Fatalf("test row %d is number %v, so blocks are cut or out of order", row, m)
		}
	}
}

func TestRareClassesLandOnBothSides(t *testing.T) {
	sorted := rows("x,y", 505, func(i int) string { return fmt.Sprint("0.5,", i/500) })
	set := load(t, files{"sorted.csv": sorted}, dataset.Options{Label: "y"})
	if !slices.Contains(set.Train.Targets, 1) || !slices.Contains(set.Test.Targets, 1) {
		t.Error("the rare class is missing from a part")
	}
}

func TestSpellingsOfATableAgree(t *testing.T) {
	clean := office(0, 100)
	digest := func(text string) string {
		set := load(t, files{"log.csv": text}, dataset.Options{Label: "State"})
		return fmt.Sprint(set.Scene, layout(t, set, 0), set.Train.Targets, set.Train.Readings(set.Whole()))
	}
	for name, text := range map[string]string{
		"spreadsheet": "\ufeffOffice log;;\r\n\r\n" +
			strings.NewReplacer(",", ";", ".", ",", "\n", ";\r\n").Replace(clean),
		"day first":   strings.NewReplacer("2024-01-31", "31/01/2024", "2024-02-01", "01/02/2024").Replace(clean),
		"month first": strings.NewReplacer("2024-01-31", "1/31/24", "2024-02-01", "2/1/24").Replace(clean),
		"day numbers": strings.NewReplacer("2024-01-31", "45322", "2024-02-01", "45323").Replace(clean),
		"R":           strings.NewReplacer(",", " ", "?", "NA").Replace(clean[1:]),
		"retyped":     strings.Replace(clean, "busy", "BUSY.", 1),
	} {
		if digest(text) != digest(clean) {
			t.Errorf("%s gives another set than the clean file", name)
		}
	}
}

// station reports power and wind each minute from a start, some seconds late.
func station(from, n, late int) string {
	return rows("time,wind,power", n, func(i int) string {
		i += from
		at := minute(i).Add(time.Duration(late) * time.Second)
		return fmt.Sprintf("%s,%d.5,%d.25", at.Format(time.DateTime), i, i+late)
	})
}

func TestFolderIsJoinedOnTime(t *testing.T) {
	contents := files{
		"train/east.csv": station(2, 10, 20), "train/west.csv": station(0, 12, 0),
		"train/metadata.csv": "name,built\neast,2020-01-01\n",
		"test/east.csv":      station(21, 1, 20), "test/west.csv": station(20, 3, 0),
	}
	set := load(t, contents, dataset.Options{Label: "west:power"})
	equal(t, "nodes", layout(t, set, 0), "east=east:wind west=west:wind")
	_, views, _ := set.Split(0)
	equal(t, "east", set.Train.Readings(views[0]).Values[:4], "[NaN NaN 2.5 3.5]")
	equal(t, "east's test rows", set.Test.Readings(views[0]).Values, "[NaN 21.5 NaN]")
	equal(t, "targets", set.Test.Targets, "[20.25 21.25 22.25]")

	_, err := dataset.Load(dataset.Options{Path: folder(t, contents), Label: "power"})
	refused(t, err, "as in `label east:power`")
	contents["train/east.csv"] = station(500, 10, 0)
	_, err = dataset.Load(dataset.Options{Path: folder(t, contents), Label: "west:power"})
	refused(t, err, "shares no moment")

	shared := load(t, files{"a.csv": station(0, 20, 0), "b.csv": station(0, 20, 0)}, dataset.Options{Label: "power"})
	equal(t, "a label in every file", layout(t, shared, 0), "a=a:wind b=b:wind")
}

func TestBadTables(t *testing.T) {
	clean := office(0, 50)
	for _, c := range []struct {
		text    string
		options dataset.Options
		want    string
	}{
		{clean, dataset.Options{}, "pass `label`"},
		{clean, dataset.Options{Label: "Stat"}, `no column "Stat"`},
		{clean, dataset.Options{Label: "State", Time: "when"}, `no column "when"`},
		{clean, dataset.Options{Label: "State", Task: "guess"}, "use classes or value"},
		{clean, dataset.Options{Label: "State", Task: "value"}, `line 2: "idle"`},
		{clean, dataset.Options{Label: "State", Ignore: []string{"attic"}}, "matches no column"},
		{clean, dataset.Options{Label: "State", Ignore: []string{"hall*,lab*"}}, "no column is left"},
		{clean, dataset.Options{Label: "State", Nodes: []string{"a=hall*", "b=*temp"}}, "both a and b"},
		{clean, dataset.Options{Label: "State", Nodes: []string{"a=hall*", "b=State"}}, "`node b` has no column left"},
		{clean, dataset.Options{Label: "State", Nodes: []string{"../a=hall*"}}, "use letters"},
		{clean, dataset.Options{Label: "State", Nodes: []string{"hall"}}, "NAME=COLUMNS"},
		{strings.Replace(clean, ",3.5,", ",hot,", 1),
			dataset.Options{Label: "State"}, `line 5: "hot" in column hall_temp`},
		{strings.ReplaceAll(clean, "2024-01-31", "01/02/2024"),
			dataset.Options{Label: "State"}, "1 February or 2 January"},
		{strings.ReplaceAll(clean, "busy", "idle"), dataset.Options{Label: "State"}, "nothing to learn"},
		{office(8, 4), dataset.Options{Label: "State"}, "at least 10"},
	} {
		c.options.Path = filepath.Join(folder(t, files{"log.txt": c.text}), "log.txt")
		_, err := dataset.Load(c.options)
		refused(t, err, c.want)
	}
}

func FuzzTables(f *testing.F) {
	f.Add(office(0, 25), "", "State")
	f.Add(station(0, 12, 0), station(1, 12, 5), "a:power")
	f.Fuzz(func(t *testing.T, a, b, label string) {
		contents := files{"a.csv": a}
		if b != "" {
			contents["b.csv"] = b
		}
		options := dataset.Options{Path: folder(t, contents), Label: label}
		if set, err := dataset.Load(options); err == nil {
			names, views, _ := set.Split(0)
			set.Describe(io.Discard, names, views)
			set.Test.Readings(set.Whole())
			_, _, _ = set.Partition(3, "high", 1)
		}
		if set, err := dataset.LoadStations(options, dataset.Window{Steps: 2}); err == nil {
			set.Test.Readings(set.Whole())
		}
	})
}

func BenchmarkLoadTable(b *testing.B) {
	text := office(0, 100_000)
	options := dataset.Options{Path: folder(b, files{"log.csv": text}), Label: "State"}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := dataset.Load(options); err != nil {
			b.Fatal(err)
		}
	}
}
