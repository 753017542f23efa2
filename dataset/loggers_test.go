package dataset_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
)

// hour returns a time of the logs in these tests.
func hour(i int) time.Time { return time.Date(2024, 6, 14, i, 0, 0, 0, time.UTC) }

// level is what a sensor read in an hour. No two hours have the same.
func level(i int) float64 { return float64(i*37%101) + 0.25 }

// describes checks that the set's description says each of some things.
func describes(t *testing.T, set *dataset.Set, wants ...string) {
	t.Helper()
	var got strings.Builder
	names, views, _ := set.Split(0)
	set.Describe(&got, names, views)
	for _, want := range wants {
		if !strings.Contains(got.String(), want) {
			t.Errorf("want %q in\n%s", want, &got)
		}
	}
}

// paired checks that the named column equals the label wherever both are known, and that
// this is so on the given number of rows.
func paired(t *testing.T, what string, set *dataset.Set, column string, want int) {
	t.Helper()
	got := 0
	for _, part := range []dataset.Part{set.Train, set.Test} {
		for row, v := range part.Readings(dataset.View{Columns: []dataset.Column{{Name: column}}}).Values {
			switch target := part.Targets[row]; {
			case v == target:
				got++
			case !math.IsNaN(float64(v + target)):
				t.Fatalf("%s: the label %v is paired with %v", what, target, v)
			}
		}
	}
	equal(t, what+": pairs", got, fmt.Sprint(want))
}

func reversed(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	slices.Reverse(lines[1:])
	return strings.Join(lines, "\n") + "\n"
}

func TestEverySpellingOfAClockJoinsOnTheSameMoment(t *testing.T) {
	const count = 72
	format := func(layout string) func(time.Time) string {
		return func(at time.Time) string { return at.Format(layout) }
	}
	panel := rows("time,power", count, func(i int) string {
		return fmt.Sprint(hour(i+1).Format(time.DateTime), ",", level(i))
	})
	for header, spell := range map[string]func(time.Time) string{
		"Date (MM/DD/YYYY),MST": format("01/02/2006,15:04"),
		"Date,Time":             format("02/01/2006,15.04.05"),
		"Datum,Uhrzeit":         format("02.01.2006,15:04"),
		"Time,Date":             format("3:04 PM,2006-01-02"),
		"date,time":             format("2006-01-02,15.04"),
		"date,hhmm":             format("20060102,1504"),
		"date,hour":             format("2006-01-02,15"),
		"date,hour,minute":      format("2006-01-02,15,4"),
		"date,timestamp":        format("2006-01-02,2006-01-02 15:04"),
		"stamp":                 format("02/01/2006 15.04.05"),
		"#YY,MM,DD,hh,mm":       format("2006,01,02,15,04"),
		"Day,Month,Year,Hour":   format("2,1,06,15"),
		"year,doy,time":         format("2006,002,1504"),
		"date,Time": func(at time.Time) string { // Hours run from 1 to 24.
			before := at.Add(-time.Hour)
			return fmt.Sprintf("%s,%02d:00", before.Format("01/02/2006"), before.Hour()+1)
		},
		"DATE,TIME": func(at time.Time) string { // These are a spreadsheet's own numbers.
			return fmt.Sprint(45443+at.Day(), ",", float64(at.Hour())/24)
		},
	} {
		roof := rows(header+",sun", count, func(i int) string { return fmt.Sprint(spell(hour(i+1)), ",", level(i)) })
		for _, roof := range []string{roof, reversed(roof)} {
			set, err := dataset.Load(dataset.Options{
				Path: folder(t, files{"panel.csv": panel, "roof.csv": roof}), Label: "power",
			})
			if err != nil {
				t.Fatalf("%s: %v", header, err)
			}
			paired(t, header, set, "roof:sun", count)
		}
	}
}

// zoned writes a log of the hours in UTC from start on, as a clock in a zone shows them.
func zoned(t *testing.T, header, zone string, start time.Time, step time.Duration) string {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	return rows(header, 60, func(i int) string {
		return fmt.Sprint(start.Add(time.Duration(i)*step).In(location).Format(time.DateTime), ",", level(i))
	})
}

func TestZonesAndDaylightSaving(t *testing.T) {
	const berlin = "Europe/Berlin"
	start := time.Date(2023, 10, 28, 21, 0, 0, 0, time.UTC) // Berlin's clocks go back four hours later.
	for _, step := range []time.Duration{10 * time.Minute, time.Hour} {
		log := func(header, zone string) string { return zoned(t, header, zone, start, step) }
		local := log("time,power", berlin)
		for _, c := range []struct {
			name, panel, roof string
			zone              []string
			refusal           string
		}{
			{"both repeat the hour", local, log("time,sun", berlin), nil, ""},
			{"newest first", reversed(local), log("time,sun", berlin), nil, ""},
			{"offsets in the names", log(`"Time, GMT-04:00",power`, "Etc/GMT+4"), log("time_utc,sun", "UTC"), nil, ""},
			{"in the units", log("time,power\nUTC+2,W", "Etc/GMT-2"), log("time (Europe/Berlin),sun", berlin), nil, ""},
			{"in a title", "Time zone: -04:00\n" + log("time,power", "Etc/GMT+4"), log("time,sun", berlin),
				[]string{berlin}, ""},
			{"one names no zone", local, log("time_utc,sun", "UTC"), nil, "`zone panel=Europe/Berlin`"},
			{"its zone is given", local, log("time_utc,sun", "UTC"), []string{berlin}, ""},
			{"given, newest first", reversed(local), log("time_utc,sun", "UTC"), []string{berlin}, ""},
			{"only one goes back", local, log("time,sun", "Etc/GMT-2"), nil, "went back an hour on 2023-10-29"},
			{"each has its own", local, log("time,sun", "Etc/GMT-2"), []string{berlin, "roof=+02:00"}, ""},
			{"other letters", log("Time (EST),power", "UTC"), log("Time (PST),sun", "UTC"), nil, "are in PST"},
			{"no such zone", local, local, []string{"Berlin"}, "is not a time zone"},
			{"no such file", local, local, []string{"rof=UTC"}, "names no table"},
		} {
			dir := folder(t, files{"panel.csv": c.panel, "roof.csv": c.roof})
			set, err := dataset.Load(dataset.Options{Path: dir, Label: "power", Zone: c.zone})
			switch {
			case c.refusal != "":
				refused(t, err, c.refusal)
			case err != nil:
				t.Errorf("%s: %v", c.name, err)
			default:
				paired(t, fmt.Sprint(c.name, step), set, "roof:sun", 60)
			}
		}
	}
}

func TestTimesThatDoNotTellRowsApartAreNotJoined(t *testing.T) {
	daily := func(header string) string {
		return rows(header, 72, func(i int) string { return fmt.Sprint(hour(i).Format(time.DateOnly), ",", level(i)) })
	}
	dir := folder(t, files{"panel.csv": daily("date,power"), "roof.csv": daily("date,sun")})
	_, err := dataset.Load(dataset.Options{Path: dir, Label: "power"})
	refused(t, err, "several rows at each time")

	roof := zoned(t, "time,sun", "UTC", hour(0), time.Hour) +
		"2024-06-14 05:00:00,50\n2024-06-14 06:00:00,60\n2024-06-14 00:00:00,0.25\n"
	contents := files{"panel.csv": zoned(t, "time,power", "UTC", hour(0), time.Hour), "roof.csv": roof}
	set := load(t, contents, dataset.Options{Label: "power"})
	paired(t, "two clashes and a harmless copy", set, "roof:sun", 58)
	describes(t, set, "gives a gap for 2 rows")
}

func TestADurationIsNoTimeOfDay(t *testing.T) {
	text := rows("date,wait_time,y", 96, func(i int) string {
		return fmt.Sprint(hour(i).Format(time.DateOnly), ",", level(i)/10, ",", i%2)
	})
	equal(t, "nodes", layout(t, load(t, files{"log.csv": text}, dataset.Options{Label: "y"}), 0), "n00=wait_time")
}

func TestDatesThatCouldBeEither(t *testing.T) {
	log := func(header string) files {
		return files{"log.csv": rows(header+",x,y", 20, func(i int) string {
			return fmt.Sprintf("03/04/2024 %02d:00,%d,%d", i, i%3, i%2)
		})}
	}
	_, err := dataset.Load(dataset.Options{Path: folder(t, log("time")), Label: "y"})
	refused(t, err, "`dates day-first`")
	describes(t, load(t, log("time"), dataset.Options{Label: "y", Dates: "month-first"}), "from 2024-03-04")
	describes(t, load(t, log("Date (DD/MM/YYYY)"), dataset.Options{Label: "y"}), "from 2024-04-03")
}

func TestNumbersThatCouldBeEither(t *testing.T) {
	log := files{"log.csv": rows("x;y", 20, func(i int) string { return fmt.Sprintf("%d;%d.125", i%3, 1+i%2) })}
	_, err := dataset.Load(dataset.Options{Path: folder(t, log), Label: "y"})
	refused(t, err, "`decimal point`")
	describes(t, load(t, log, dataset.Options{Label: "y", Decimal: "point"}), "from 1.125 to 2.125")
	describes(t, load(t, log, dataset.Options{Label: "y", Decimal: "comma"}), "from 1125 to 2125")
}

func TestAFolderOfLoggersWithSeveralLinesOfHeading(t *testing.T) {
	logger := func(column string) string {
		heading := "\"TOA5\",\"Mast\",\"CR300\",\"sn\",\"os\",\"CPU:a.CR3\",\"sig\",\"Hourly\"\r\n" +
			"\"TIMESTAMP\",\"RECORD\",\"" + column + "\"\r\n\"TS\",\"RN\",\"W\"\r\n\"\",\"\",\"Avg\""
		half := func(from int) string { // Two downloads are joined end to end.
			return rows(heading, 30, func(i int) string {
				return fmt.Sprintf("%q,%d,%v", hour(from+i).Format(time.DateTime), from+i, level(from+i))
			})
		}
		return half(0) + half(30)
	}
	contents := files{"panel.dat": logger("power"), "roof.dat": logger("sun"), "README.txt": "Two masts, since 2024."}
	set := load(t, contents, dataset.Options{Label: "power"})
	paired(t, "loggers", set, "roof:sun", 60)
	describes(t, set, "skipped lines 3 to 4", "panel:RECORD, roof:RECORD (a row number")
}

func TestNamesWithCommasAndColumnsOfEvents(t *testing.T) {
	header := `"#","Date Time, GMT+02:00","Temp, °C (S/N: 7)","RH, % (S/N: 7)","Firmware","Attached","End Of File"`
	text := rows(header, 40, func(i int) string {
		return fmt.Sprintf("%d,%s,%v,%v,3.1", i+1, hour(i).Format("01/02/06 03:04:05 PM"), level(i), level(i))
	}) + "41,06/15/24 03:10:00 PM,,,,Logged,Logged\n"
	for _, options := range []dataset.Options{
		{},
		{Time: "Date Time, GMT+02:00", Nodes: []string{"n00=Temp, °C (S/N: 7)"}},
		{Ignore: []string{"Firmware,Date Time, GMT*"}},
	} {
		options.Label = "RH, % (S/N: 7)"
		set := load(t, files{"shed.csv": text}, options)
		equal(t, "nodes", layout(t, set, 0), "n00=Temp, °C (S/N: 7)")
		paired(t, "shed", set, "Temp, °C (S/N: 7)", 40)
	}
	set := load(t, files{"shed.csv": text}, dataset.Options{Label: "RH, % (S/N: 7)"})
	describes(t, set, `n00: "Temp, °C (S/N: 7)"`, "from 2024-06-13 22:00:00", "Attached, End Of File (rare events)",
		"Firmware (always the same)")
}

func TestASensorsColumnOfZerosStays(t *testing.T) {
	text := rows("roof_wind,roof_rain,cellar_flood,y", 40, func(i int) string { return fmt.Sprint(i%7, ",0,0,", i%2) })
	set := load(t, files{"log.csv": text}, dataset.Options{Label: "y"})
	equal(t, "nodes", layout(t, set, 1), "n00=roof_wind,roof_rain")
}

func TestALogOfChangesIsMadeWide(t *testing.T) {
	var text strings.Builder
	text.WriteString("entity_id,state,last_changed\n")
	write := func(entity, state string, at time.Time) {
		fmt.Fprintf(&text, "%s,%s,%s\n", entity, state, at.Format(time.RFC3339))
	}
	for i := range 40 {
		write("sensor.power", fmt.Sprint(level(i)), hour(i))
	}
	for i := range 40 {
		write("sensor.sun", strings.Replace(fmt.Sprint(level(i)), "37.25", "unavailable", 1), hour(i).Add(time.Minute))
	}
	for i, at := range []int{2, 3, 30, 35} {
		write("binary_sensor.door", []string{"on", "off", "unknown", "on"}[i], hour(at).Add(time.Minute))
	}
	contents := files{"train.csv": text.String(), "test.csv": text.String()}
	set := load(t, contents, dataset.Options{Label: "sensor.power"})
	paired(t, "a steady sensor", set, "sensor.sun", 2*39)
	door := set.Train.Readings(dataset.View{Columns: set.Whole().Columns[:1]}).Values
	equal(t, "the door, which keeps its state", slices.Concat(door[2*2:2*5], door[2*30:2*32]),
		"[NaN NaN 0 1 1 0 1 0 NaN NaN]")

	states := load(t, contents, dataset.Options{Label: "binary_sensor.door"})
	describes(t, states, "off (27), on (5)")
	_, err := dataset.Load(dataset.Options{Path: folder(t, contents), Label: "state"})
	refused(t, err, "one of binary_sensor.door, sensor.power, sensor.sun")
}

func TestSeriesAreNamedByTheirTags(t *testing.T) {
	var text string
	for i, series := range []string{"temp,air,hall", "temp,air,lab", "co2,air,lab"} {
		heading := "\n#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n" +
			",result,table,_start,_time,_value,_field,_measurement,room"
		text += rows(heading, 30, func(row int) string {
			return fmt.Sprintf(",,%d,2024-06-01T00:00:00Z,%s,%v,%s",
				i, hour(row).Format(time.RFC3339), level(row+i/2), series)
		})
	}
	text = strings.Replace(text, "air,hall", "AIR,Hall", 1)
	set := load(t, files{"query.csv": text}, dataset.Options{Label: "hall_temp"})
	equal(t, "columns", layout(t, set, 1), "n00=lab_co2,lab_temp")
	paired(t, "tags", set, "lab_temp", 30)
	set = load(t, files{"query.csv": text}, dataset.Options{Label: "co2"})
	equal(t, "a quantity with one series", set.Scene.Target.Name, "lab_co2")
	for label, want := range map[string]string{"_value": "long form", "temp": "one of hall_temp, lab_co2, lab_temp"} {
		_, err := dataset.Load(dataset.Options{Path: folder(t, files{"query.csv": text}), Label: label})
		refused(t, err, want)
	}
	bad := strings.Replace(text, "37.25,temp,air,lab", "hot,temp,air,lab", 1)
	_, err := dataset.Load(dataset.Options{Path: folder(t, files{"query.csv": bad}), Label: "hall_temp"})
	refused(t, err, `line 38: "hot" in column lab_temp`)
}

func TestAWideTableWithNamesAndStatesStaysWide(t *testing.T) {
	text := rows("time,name,temp,state", 60, func(i int) string {
		return fmt.Sprint(hour(i).Format(time.DateTime), ",", cycle("a", "b")(i), ",", level(i), ",", i/10%2)
	})
	equal(t, "nodes", layout(t, load(t, files{"log.csv": text}, dataset.Options{Label: "state"}), 1), "n00=name,temp")
}
