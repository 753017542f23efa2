package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/learner"
	"patchwork/manifest"
)

var hall = dataset.View{Columns: []dataset.Column{{Name: "temp"}, {Name: "door", Categories: []string{"half open", "shut"}}}}

// TestMain doubles as a sensor that gives one reading and crashes.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "sensor" {
		fmt.Println("7,shut" + os.Getenv(passwordVariable))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func describe(r Reading) string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case !r.Time.IsZero():
		return fmt.Sprint(r.Values.Values, r.Time.UnixMilli())
	}
	return fmt.Sprintf("%v %d", r.Values.Values, r.Values.Pixels)
}

func TestLinesAsPeopleSendThem(t *testing.T) {
	for line, want := range map[string]string{
		`{"temp": 21.5, "door": "shut", "rssi": -70}`:    "[21.5 0 1] []",
		`{"Temp": "21.500", "door": null}`:               "[21.5 NaN NaN] []",
		`{"temp": true}`:                                 "[1 NaN NaN] []",
		`{"ts": 1700000000123, "temp": -1e1}`:            "[-10 NaN NaN] 1700000000123",
		`{"time": "2023-11-14T23:13:20+01:00","temp":0}`: "[0 NaN NaN] 1700000000000",
		"temp=21,5 door=half open\r\n":                   "[21.5 1 0] []",
		`door = "shut", temp = 3;`:                       "[3 0 1] []",
		"time=2023-11-14 22:13:20&temp=4":                "[4 NaN NaN] 1700000000000",
		"21.5,shut":                                      "[21.5 0 1] []",
		"21,5; shut":                                     "[21.5 0 1] []",
		"21.5  shut":                                     "[21.5 0 1] []",
		`[21.5, "shut"]`:                                 "[21.5 0 1] []",
		"1700000000.5,,shut":                             "[NaN 0 1] 1700000000500",
		"time,temp,door":                                 "no reading",
		"# started":                                      "no reading",
		"21.5":                                           "1 values for 2 columns",
		"warm,shut":                                      "not a number",
		"1,2,shut":                                       "not a time",
		"temp=1e99":                                      "too large",
		"temp=NaN":                                       "no usable value",
		"light=3":                                        "none of this node's columns",
		`{"temp": 2`:                                     "not one JSON object",
	} {
		if got := describe(parseLine(hall, line, "")); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
	nested := dataset.View{Columns: []dataset.Column{{Name: "bme_temp"}}}
	if got := describe(parseLine(nested, `{"BME": {"Temp": 3}}`, "")); got != "[3] []" {
		t.Errorf("a nested value gave %q", got)
	}
}

func TestAColumnsTopicFillsOnlyThatColumn(t *testing.T) {
	for _, c := range []struct{ filter, topic, line, want string }{
		{"hall/+", "hall/temp", "21.5", "[21.5 NaN NaN] []"},
		{"hall/+", "hall/temp", "21,5", "[21.5 NaN NaN] []"},
		{"hall/+", "hall/temp", "21 C", `column temp: "21 C"`},
		{"hall/#", "hall/door", "half open", "[NaN 1 0] []"},
		{"hall/+", "hall/all", "21,shut", "[21 0 1] []"},
		{"nodes/temp", "nodes/temp", "21,shut", "[21 0 1] []"},
	} {
		if got := describe(parseLine(hall, c.line, columnHint(c.filter, c.topic))); !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func FuzzParseLine(f *testing.F) {
	for _, seed := range []string{`{"temp":1,"a":{"b":2}}`, "temp=1 door=shut", "1700000000;1,5;shut"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if r := parseLine(hall, line, "temp"); r.Err == nil && len(r.Values.Values) != 3 {
			t.Errorf("%q gave %v", line, r.Values)
		}
	})
}

// start returns inputs, and a function that waits for what they deliver next.
func start(t *testing.T, config Config) (*Inputs, func() string) {
	delivered := make(chan Reading, 100)
	config.Log = slog.New(slog.DiscardHandler)
	config.Deliver = func(_ context.Context, r Reading) error { delivered <- r; return r.Err }
	in := Start(config)
	t.Cleanup(in.Close)
	return in, func() string {
		select {
		case r := <-delivered:
			return describe(r)
		case <-time.After(time.Minute):
			return "nothing"
		}
	}
}

func expect(t *testing.T, next func() string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if got := next(); !strings.Contains(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestAStreamGoesOnAfterBadLines(t *testing.T) {
	text := "temp,door\n1,shut\n\xff\x00\n" + strings.Repeat("9", 3*MaxLine) + "\n2,shut"
	_, next := start(t, Config{Input: manifest.Input{Stdin: true}, View: hall, Console: strings.NewReader(text)})
	expect(t, next, "[1 0 1]", "the header before it named 2", "longer than", "[2 0 1]")
}

func TestACommandIsRunAgainAndNeverSeesThePassword(t *testing.T) {
	t.Setenv(passwordVariable, "secret")
	_, next := start(t, Config{Input: manifest.Input{Command: []string{os.Args[0], "sensor"}}, View: hall})
	expect(t, next, "[7 0 1]", "[7 0 1]")
}

// picture is black on the left, and of the given shade on the right.
func picture(shade uint8, encode func(io.Writer, image.Image) error) []byte {
	frame := image.NewGray(image.Rect(0, 0, 32, 16))
	for i := range frame.Pix {
		frame.Pix[i] = shade * uint8(i%32/16)
	}
	var data bytes.Buffer
	_ = encode(&data, frame)
	return data.Bytes()
}

func encodeJPEG(w io.Writer, frame image.Image) error {
	return jpeg.Encode(w, frame, &jpeg.Options{Quality: 100})
}

func TestFramesAreCutFromAStreamCroppedAndScaled(t *testing.T) {
	plain := picture(120, encodeJPEG)
	withThumbnail := slices.Concat(plain[:2], []byte("\xff\xe1\x00\x06\xff\xd8\xff\xd9"), plain[2:])
	stream := slices.Concat(picture(200, png.Encode), withThumbnail, []byte("\nwarming up\n"), picture(50, png.Encode), plain[:100])
	_, next := start(t, Config{
		Input: manifest.Input{Stdin: true, Crop: &dataset.Patch{X: 16, Width: 16, Height: 16}}, Console: bytes.NewReader(stream),
		Scene: dataset.Scene{Image: &learner.Shape{Width: 2, Height: 1, Channels: 1}}, View: dataset.View{Patch: &dataset.Patch{Width: 2, Height: 1}},
	})
	expect(t, next, "[200 200]", "[120 120]", "other than a whole", "[50 50]", "other than a whole")
}

func FuzzNextFrame(f *testing.F) {
	f.Add(picture(1, png.Encode))
	f.Add(picture(1, encodeJPEG))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bufio.NewReader(bytes.NewReader(data))
		for range len(data) + 1 {
			if frame, err := nextFrame(r); errors.Is(err, io.EOF) {
				return
			} else if err == nil && !bytes.Contains(data, frame) {
				t.Fatal("a frame is not from the stream")
			}
		}
		t.Error("the stream never ends")
	})
}

func TestPostIsForProgramsAndNotForWebPages(t *testing.T) {
	in, next := start(t, Config{View: hall})
	for _, c := range []struct {
		method, target, origin, body string
		status                       int
		delivered                    []string
	}{
		{"POST", "/", "https://example.org", "9,shut", http.StatusForbidden, nil},
		{"POST", "/", "null", "9,shut", http.StatusForbidden, nil},
		{"GET", "/?temp=9", "", "", http.StatusMethodNotAllowed, nil},
		{"POST", "/", "", "{\n \"temp\": 1\n}\n", http.StatusNoContent, []string{"[1 NaN NaN]"}},
		{"POST", "/?time=1700000000", "", "2,shut", http.StatusNoContent, []string{"[2 0 1] 1700000000000"}},
		{"POST", "/", "", "x,shut\n3,shut", http.StatusBadRequest, []string{"not a number", "[3 0 1]"}},
		{"POST", "/", "", "", http.StatusBadRequest, []string{"has no reading"}},
		{"POST", "/", "", strings.Repeat("1,shut\n", 1<<18), http.StatusBadRequest, []string{"longer than"}},
	} {
		request, reply := httptest.NewRequest(c.method, c.target, strings.NewReader(c.body)), httptest.NewRecorder()
		request.Header.Set("Origin", c.origin)
		if in.ServeHTTP(reply, request); reply.Code != c.status {
			t.Errorf("%s %.20q from %q: status %d, want %d", c.method, c.body, c.origin, reply.Code, c.status)
		}
		expect(t, next, c.delivered...)
	}
}

func TestAHeaderSetsTheOrderOfBareValues(t *testing.T) {
	in := &Inputs{Config: Config{View: dataset.View{Columns: []dataset.Column{{Name: "temp"}, {Name: "light"}}}}}
	readings := in.parseMessage([]byte("21,300\nlight,note,temp\n310,x,22\n320,23\n"), "")
	if len(readings) != 3 || describe(readings[0]) != "[21 300] []" || describe(readings[1]) != "[22 310] []" || readings[2].Err == nil {
		t.Errorf("got %+v, want 21 and 300, then 22 and 310, then an error", readings)
	}
}
