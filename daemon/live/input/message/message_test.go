package message

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/manifest"
)

const passedOver = "it names none of the node's columns"

// parser is for the node hall. Each name is a column, or a field as COLUMN=PATH.
func parser(names ...string) *Parser {
	var columns []dataset.Column
	var fields []manifest.Field
	for _, name := range names {
		column, path, mapped := strings.Cut(name, "=")
		if mapped {
			fields = append(fields, manifest.Field{Column: column, Path: path})
		}
		if !mapped || column != manifest.TimeField {
			columns = append(columns, dataset.Column{Name: column})
		}
	}
	return NewParser("hall", columns, fields)
}

// read spells each record of a message as its cells and its time, or as its fault.
func read(p *Parser, topic, body string, order *Order) string {
	var records []string
	m := Message{Topic: topic, Body: []byte(body), Arrived: time.Unix(1700000000, 0), Order: order}
	for r := range p.Records(m) {
		var words []string
		for _, column := range slices.Sorted(maps.Keys(r.Cells)) {
			text := r.Cells[column].Text
			if err := r.Cells[column].Err; err != nil {
				text = err.Error()
			}
			words = append(words, p.columns[column].Name+"="+text)
		}
		if r.Time != "" {
			words = append(words, "@"+r.Time)
		}
		if r.Err != nil {
			words = append(words, r.Err.Error())
		}
		records = append(records, strings.Join(words, " "))
	}
	return strings.Join(records, " | ")
}

func TestAColumnIsFoundByItsName(t *testing.T) {
	const both = "temp=21.5 rh=40"
	for _, c := range []struct{ topic, body, want string }{
		{"z/hall", `{"battery": 97, "Temp": 21.5, "rh": "40", "update": {"state": "idle"}}`, both},
		{"z/hall", `{"temp": 21.5, "chip": {"temp": 48}}`, "temp=21.5"},
		{"z/hall", "{\n \"temp\": {\"value\": 21.5, \"state\": \"ok\"}\n}", "temp=21.5"},
		{"z/hall", `{"temp": 1}` + "\n" + `{"temp": 2}`, "temp=1 | temp=2"},
		{"tele/hall", `{"Time": "2023-11-14T17:13:20", "A": {"Temp": 21.5, "RH": 40}}`, both + " @2023-11-14T17:13:20"},
		{"tele/hall", `{"A": {"Temp": 1}, "B": {"Temp": 2}}`,
			`temp=both "A.Temp" and "B.Temp" could be it: give it a field`},
		{"up", `{"received_at": "2023-11-14T22:13:20Z", "up": {"rx": [{"timestamp": 1200000000, "snr": 4}],
			"settings": {"timestamp": 1200000000}, "decoded": {"temp": 21.5, "rh": 40}}}`,
			both + " @2023-11-14T22:13:20Z"},
		{"a", `{"run": {"time": 12, "temp": 1}}`, "temp=1"},
		{"a", `[{"ts": 1700000000, "values": {"temp": 1}}, {"ts": 1700000001, "values": {"temp": 2}}]`,
			"temp=1 @1700000000 | temp=2 @1700000001"},
		{"a", `{"log": [{"time": 1700000000, "temp": 1}, {"time": 1700000001, "temp": 2}]}`,
			"temp=1 @1700000000 | temp=2 @1700000001"},
		{"a", `[{"name": "temp", "value": 21.5}, {"name": "rh", "value": 40}, {"name": "rssi", "value": 1}]`, both},
		{"a", `{"all": [{"value_type": "temp", "value": "21.5"}, {"value_type": "rh", "value": "40"}]}`, both},
		{"a", `[{"bn": "urn:dev:1:", "n": "temp", "u": "Cel", "v": 21.5}, {"n": "rh", "v": 40}]`, both},
		{"a", `[{"bn": "dev/temp", "bt": 1.7e9, "bv": 20, "v": 1}, {"t": 5, "v": 2}]`,
			"temp=21 @1700000000 | temp=22 @1700000005"},
		{"a", `[{"n": "rh", "vb": true, "t": -10}]`, "rh=true @2023-11-14T22:13:10Z"},
		{"a", "room,floor=2 temp=21.5,rh=40i 1700000000000000000", both + " @1700000000000000000"},
		{"a", "temp,floor=2 value=21.5\nany,sensor=rh value=40", "temp=21.5 | rh=40"},
		{"a", "temp=21,5 rh=half open\r\n", "temp=21,5 rh=half open"},
		{"a", `rh = "40", temp = 21.5;`, both},
		{"a", "INFO temp=21.5 rh=40", both},
		{"a", "time=2023-11-14 22:13:20&temp=4", "temp=4 @2023-11-14 22:13:20"},
		{"a", "rh,note,temp\n40,x,21.5", both},
		{"hall/sensor/temp/state", "21.5", "temp=21.5"},
		{"temp/probe1", "21,5", "temp=21,5"},
		{"hall/temp", `{"value": 21.5}`, "temp=21.5"},
		{"hall/linkquality", "87", passedOver},
		{"hall/battery", "3,7", passedOver},
		{"hall/temp/set", "30", passedOver},
		{"hall/temp/friendly_name", "Hall", passedOver},
		{"hall/temp/$unit", "C", passedOver},
		{"hall/availability", `{"state": "online"}`, passedOver},
		{"hall", "# started", passedOver},
	} {
		if got := read(parser("temp", "rh"), c.topic, c.body, nil); got != c.want {
			t.Errorf("%s %s\n got %s\nwant %s", c.topic, c.body, got, c.want)
		}
	}
}

func TestNamesThatOverlapAndFields(t *testing.T) {
	for _, c := range []struct{ columns, topic, body, want string }{
		{"temp chip_temp", "", `{"chip": {"temp": 48}}`, "chip_temp=48"},
		{"state temp", "hall/temp/state", "21", "temp=21"},
		{"T t", "", `{"t": 1, "T": 2}`, "T=2 t=1"},
		{"hall_temp north:wind", "", `{"temp": 1, "wind": 2}`, "hall_temp=1 north:wind=2"},
		{"a:wind b:wind", "", `{"wind": 2}`, passedOver},
		{"hall", "hall/uptime", "9", passedOver},
		{"hall", "hall/state", "9", "hall=9"},
		{"time", "", `{"time": 5}`, "time=5"},
		{"temp=B.Temp", "", `{"A": {"Temp": 1}, "B": {"Temp": 2}}`, "temp=2"},
		{"temp=shed/t1", "site/shed/t1", "3", "temp=3"},
		{"temp=shed/t", "site/barn", `{"t": 3}`, passedOver},
		{"temp=shed/t", "site/shed", `{"t": 3}`, "temp=3"},
		{"temp=probes.1", "", `{"probes": [7, 8]}`, "temp=8"},
		{`temp=probes.#(pin==4).c`, "", `{"probes": [{"pin": 3, "c": 7}, {"pin": 4, "c": 8}]}`, "temp=8"},
		{"temp time=meta.at", "", `{"time": 5, "temp": 1, "meta": {"at": 1700000000}}`, "temp=1 @1700000000"},
		{"temp time=none", "", `{"time": 5, "temp": 1}`, "temp=1"},
		{"temp time=none", "", "room temp=1 1700000000", "temp=1"},
	} {
		if got := read(parser(strings.Fields(c.columns)...), c.topic, c.body, nil); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestASourceOfTheNodesOwnMaySendValuesInOrder(t *testing.T) {
	for _, c := range []struct{ topic, body, want string }{
		{"", "21.5,40", "temp=21.5 rh=40"},
		{"", "21,5; 40", "temp=21,5 rh=40"},
		{"", "21.5  40", "temp=21.5 rh=40"},
		{"", `[21.5, "40"]`, "temp=21.5 rh=40"},
		{"", "1700000000.5,,40", "temp= rh=40 @1700000000.5"},
		{"sensors/hall", "21,40", "temp=21 rh=40"},
		{"sensors/temp", "21,5", "temp=21,5"},
		{"sensors/temp", "21.5,40", "temp=21.5 rh=40"},
		{"", "21.5", "1 value for 2 columns"},
		{"", `{"temp": 2`, "not one JSON object"},
		{"", strings.Repeat("9", MaxLine+1), "longer than"},
	} {
		if got := read(parser("temp", "rh"), c.topic, c.body, new(Order)); !strings.Contains(got, c.want) {
			t.Errorf("%.80v gave %s", c, got)
		}
	}
}

func TestAHeaderHoldsForLaterMessages(t *testing.T) {
	p, order := parser("temp", "rh"), new(Order)
	for _, step := range [][2]string{
		{"rh,note,temp", passedOver},
		{"40,x,22", "temp=22 rh=40"},
		{"41,23", "the header before it named 3"},
		{"time,rh\n1700000000,42", "rh=42 @1700000000"},
	} {
		if got := read(p, "", step[0], order); !strings.Contains(got, step[1]) {
			t.Errorf("%q gave %s, want %s", step[0], got, step[1])
		}
	}
}

func TestDeepMessagesEnd(t *testing.T) {
	nested := func(depth int) string {
		return strings.Repeat(`{"name":"a","value":`, depth) + `{"temp":1}` + strings.Repeat("}", depth)
	}
	for depth, want := range map[int]string{5: "temp=1", 5000: passedOver, 45_000: "longer than"} {
		if got := read(parser("temp"), "", nested(depth), nil); !strings.Contains(got, want) {
			t.Errorf("a depth of %d gave %.80s, want %s", depth, got, want)
		}
	}
}

func FuzzRecords(f *testing.F) {
	for _, seed := range []string{
		`{"temp":1,"a":[{"ts":1700000000,"rh":2}]}`, `[{"bn":"a:","n":"temp","v":1}]`, "m,a=b temp=1i 5",
		"temp=1 rh=2", "1700000000;1,5;3",
	} {
		f.Add("hall/temp", seed)
	}
	p := parser("temp", "rh", "time=at")
	f.Fuzz(func(t *testing.T, topic, body string) {
		if read(p, topic, body, new(Order)) == "" {
			t.Error("a message gave no record and no fault")
		}
	})
}
