package input

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/term"

	"patchwork/daemon/live/input/message"
	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/readings"
	"patchwork/manifest"
)

// timeout is how long a test waits for what must come.
const timeout = time.Minute

var hall = dataset.View{Columns: []dataset.Column{{Name: "temp"}, {Name: "motion", Categories: []string{"off", "on"}}}}

// TestMain doubles as a sensor, if the last two arguments are "sensor" and a behaviour.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[len(os.Args)-2] != "sensor" {
		os.Exit(m.Run())
	}
	// It buffers as the C library does: by lines for a terminal, and by blocks otherwise.
	out := bufio.NewWriter(os.Stdout)
	_, _ = fmt.Fprintln(out, "\x1b[1m7\x1b[0m,on"+os.Getenv("PATCHWORK_MQTT_PASSWORD_B")+os.Getenv(tokenVariable))
	behaviour := os.Args[len(os.Args)-1]
	if behaviour != "buffers" || term.IsTerminal(int(os.Stdout.Fd())) {
		_ = out.Flush()
	}
	if behaviour == "crashes" {
		os.Exit(1)
	}
	signal.Ignore(os.Interrupt)
	time.Sleep(2 * timeout)
}

func sensor(behaviour string) []string { return []string{os.Args[0], "sensor", behaviour} }

// rig is inputs at work, and what they deliver.
type rig struct {
	*Inputs
	t         *testing.T
	delivered chan Reading
	stop      func()
}

func newRig(t *testing.T, config Config) *rig {
	r := &rig{t: t, delivered: make(chan Reading, 1000)}
	config.Log = slog.New(slog.DiscardHandler)
	if config.Deliver == nil {
		config.Deliver = func(ctx context.Context, reading Reading) error {
			select {
			case r.delivered <- reading:
				return reading.Err
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	r.Inputs = Start(config)
	r.stop = sync.OnceFunc(r.Close)
	t.Cleanup(r.stop)
	return r
}

func describe(r Reading) string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case len(r.Values.Pixels) > 0:
		return fmt.Sprintf("%d", r.Values.Pixels)
	case !r.Time.IsZero():
		return fmt.Sprint(r.Values.Values, r.Time.Unix())
	}
	return fmt.Sprint(r.Values.Values)
}

// expect waits for the next readings, whose descriptions must contain the given texts.
func (r *rig) expect(wants ...string) {
	r.t.Helper()
	for _, want := range wants {
		select {
		case reading := <-r.delivered:
			if got := describe(reading); !strings.Contains(got, want) {
				r.t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(timeout):
			r.t.Fatalf("got nothing, want %q", want)
		}
	}
}

// send gives the intake a message as a node's own source would.
func (r *rig) send(body string) {
	m := message.Message{Body: []byte(body), Arrived: time.Now(), Order: new(message.Order)}
	_ = r.intake.take(r.t.Context(), received{Message: m})
}

func (r *rig) health() wire.Health {
	var health wire.Health
	r.Describe(&health)
	return health
}

func (r *rig) awaitWarning(words string) {
	r.t.Helper()
	await(r.t, "a warning says "+words, func() bool { return strings.Contains(fmt.Sprint(r.health().Warnings), words) })
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > timeout {
			t.Fatal("timed out before " + what)
		}
	}
}

// temperatures returns rows of the hall in which only the temperature has values.
func temperatures(values ...float32) func() (readings.Readings, error) {
	return func() (readings.Readings, error) {
		rows := readings.Readings{Width: 3}
		for _, value := range values {
			rows.Values = append(rows.Values, value, 1, 0)
		}
		return rows, nil
	}
}

func TestValuesAsPeopleSendThem(t *testing.T) {
	r := newRig(t, Config{View: hall})
	for body, want := range map[string]string{
		`{"Temp": "21.500", "motion": null}`:             "[21.5 NaN NaN]",
		`{"temp": true, "motion": false}`:                "[1 1 0]",
		`temp=21,5 motion=ON`:                            "[21.5 0 1]",
		`{"motion": 1}`:                                  "[NaN 0 1]",
		`{"ts": 1700000000123, "temp": -1e1}`:            "[-10 NaN NaN] 1700000000",
		`{"time": "2023-11-14T23:13:20+01:00","temp":0}`: "[0 NaN NaN] 1700000000",
		"time=2023-11-14 22:13:20&temp=4":                "[4 NaN NaN] 1700000000",
		"warm,off":                                       "[NaN 1 0]",
		"temp=warm":                                      "not a number",
		"1,2,off":                                        "not a time",
		"temp=1e99":                                      "too large",
		"temp=NaN":                                       "has no value",
	} {
		r.send(body)
		r.expect(want)
	}
}

func TestWhatIsNotUsedIsCountedOrNamed(t *testing.T) {
	r := newRig(t, Config{View: hall, Training: temperatures(18, 24)})
	r.send(`{"battery": 97}`)
	r.awaitWarning("none has named the column temp")
	r.send(`{"temp": 20, "motion": "clear"}`)
	r.send(`{"temp": "ON", "motion": "on"}`)
	r.expect("[20 NaN NaN]", "[NaN 0 1]")
	r.awaitWarning(`column motion: "clear" is not a value`)
	r.awaitWarning(`column temp: "ON" has no meaning`)
	if health := r.health(); health.PassedOver != 1 || len(health.Warnings) != 2 {
		t.Errorf("got %+v, want one message passed over and two warnings", health)
	}
}

func TestAStreamGoesOnAfterBadLines(t *testing.T) {
	text := "temp,motion\n1,on\n\n\xff\x00\n" + strings.Repeat("9", 3*message.MaxLine) + "\n2,on"
	r := newRig(t, Config{Input: manifest.Input{Stdin: true}, View: hall, Console: strings.NewReader(text)})
	<-r.Settled()
	r.expect("[1 0 1]", "the header before it named 2", "longer than", "[2 0 1]")
}

func TestStdinGoesOnAcrossAChangeUnderTheNewFields(t *testing.T) {
	console, pipe := io.Pipe()
	defer func() { _ = pipe.Close() }()
	r := newRig(t, Config{Input: manifest.Input{Stdin: true}, View: hall, Console: console})
	_, _ = io.WriteString(pipe, "temp=1\nt1=")
	r.expect("[1 NaN NaN]")
	changed := r.Config
	changed.Fields = []manifest.Field{{Column: "temp", Path: "t1"}}
	r.Change(changed)
	_, _ = io.WriteString(pipe, "2\n")
	r.expect("[2 NaN NaN]")
}

func TestACommandIsRunAgainAndNeverSeesASecret(t *testing.T) {
	t.Setenv("PATCHWORK_MQTT_PASSWORD_B", "secret")
	t.Setenv(tokenVariable, "secret")
	r := newRig(t, Config{Input: manifest.Input{Command: sensor("crashes")}, View: hall})
	r.expect("[7 0 1]", "[7 0 1]")
}

func TestACommandThatBuffersItsOutputIsHeardAtOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows gives a command no terminal")
	}
	r := newRig(t, Config{Input: manifest.Input{Command: sensor("buffers")}, View: hall})
	r.expect("[7 0 1]")
}

func TestACommandThatHangsIsEndedAndGetsLongerNextTime(t *testing.T) {
	r := newRig(t, Config{View: hall})
	c := newCommand(r.Config, sensor("hangs"), r.intake, r.faults)
	c.limit = time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.keep(ctx, "command", c.run) // its limit must grow before it has time to print
	r.expect("[7 0 1]", "[7 0 1]")
	r.awaitWarning("printed nothing for 1ms")
}

func TestARehearsalSaysWhatEachMessageWasTakenFor(t *testing.T) {
	lines := `{"temp": 21.1, "motion": true}
{"temp": -127, "motion": "off"}
{"temp": -127}
{"battery": 97}
{"temp": 20, "time": 1700000000}`
	var out strings.Builder
	dir := t.TempDir()
	err := Rehearse(t.Context(), Config{
		Input: manifest.Input{Stdin: true}, View: hall, Training: temperatures(18, 24), StateDir: dir,
		Console: strings.NewReader(lines), Log: slog.New(slog.DiscardHandler),
	}, &out)
	printed := slices.Collect(strings.Lines(out.String()))
	if files, _ := os.ReadDir(dir); err != nil || len(printed) != 5 || len(files) > 0 {
		t.Fatalf("got %v, the files %v and\n%s", err, files, out.String())
	}
	for i, want := range []string{
		`{"topic":"","values":{"motion":"on","temp":21.1},"time":"`,
		`"gaps":{"temp":"column temp: -127 is far outside the 18 to 24 of training`,
		`{"topic":"","error":"column temp: -127 is far outside`,
		`{"topic":"","passed_over":"it names none of the node's columns"}`,
		`"time":"2023-11-14T22:13:20.000Z","error":"the daemon would refuse this time`,
	} {
		if !strings.Contains(printed[i], want) {
			t.Errorf("got %s, want %s", printed[i], want)
		}
	}
}
