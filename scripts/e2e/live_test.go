//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/sink/report"
)

// freeAddress returns a loopback address that nothing listened on a moment ago.
func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// fetch returns a reply's status and body, or 0 and why there was none.
func fetch(method, url, body string) (int, string) {
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = reply.Body.Close() }()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func post(t testing.TB, address string, second int64, body string) {
	t.Helper()
	status, text := fetch("POST", fmt.Sprintf("http://%s/?time=%d", address, second), body)
	if status != http.StatusNoContent {
		t.Fatalf("POST gave %d: %s", status, text)
	}
}

func textFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// dated waits until every running node knows the time.
func (m *mesh) dated() *mesh {
	m.t.Helper()
	await(m.t, "all know the time", func() bool {
		return m.count(func(node report.Node) bool { return node.Reachable && node.Time != "" }) == len(m.daemons)
	})
	return m
}

// answerAt waits for the sink's answer about a second, from so many nodes.
func (m *mesh) answerAt(second int64, heard int) (found report.Answer) {
	m.t.Helper()
	await(m.t, fmt.Sprint("the answer at ", second, " has heard ", heard), func() bool {
		return slices.ContainsFunc(m.collect(), func(answer report.Answer) bool {
			found = answer
			return answer.Sample == 1000*second && len(answer.Heard) == heard
		})
	})
	return found
}

func frame(shade uint8) string {
	picture := image.NewGray(image.Rect(0, 0, 16, 12))
	copy(picture.Pix, bytes.Repeat([]byte{shade}, len(picture.Pix)))
	var data bytes.Buffer
	_ = png.Encode(&data, picture)
	return data.String()
}

func TestACameraAndASensorLearnFromLateLabelsAndTheirCorrection(t *testing.T) {
	t.Parallel()
	hall, gate := freeAddress(t), freeAddress(t)
	m := newMesh(t, "--node", "hall=light", "--camera", "gate", "--image", "4x3x1", "--classes", "night,day",
		"--input", "hall=http://"+hall, "--input", "gate=http://"+gate, "--late", "1h").start().dated()
	sense := func(second int64, day bool) {
		level := second % 20
		if day {
			level += 200
		}
		post(t, hall, second, fmt.Sprint("light=", level))
		post(t, gate, second, frame(uint8(level)))
	}
	first := time.Now().Unix() - 1000
	label := func(early, late string) {
		run(t, "sink", "label", m.dir, textFile(t,
			fmt.Sprintf("from;to;label\n%d;%d;%s\n%[2]d;%[4]d;%[5]s\n", first, first+150, early, first+300, late)))
	}
	for i := range int64(300) {
		sense(first+i, i >= 150)
	}
	refuse(t, "sink label", "train", m.dir)
	refuse(t, "line 2", "sink", "label", m.dir, textFile(t, fmt.Sprintf("time,label\n%d,dusk\n", first)))

	label("day", "night") // the wrong way round
	m.train("--effort", "1")
	sense(first+400, true)
	if answer := m.answerAt(first+400, 2); *answer.Label != "night" || answer.Time == "" {
		t.Errorf("before the correction: %s at %q", *answer.Label, answer.Time)
	}

	m.answerAt(first, 2) // from before the training
	exported := t.TempDir()
	output, err := exec.Command(filepath.Join(bin, "patchworkd"), "--export", exported, m.folder().KitDir(1)).Output()
	picture, _ := os.ReadFile(filepath.Join(exported, fmt.Sprint(1000*first, ".png")))
	if size, _ := png.DecodeConfig(bytes.NewReader(picture)); err != nil || size.Width != 4 || size.Height != 3 {
		t.Errorf("the export printed %q and ended with %v, and its first picture is %+v", output, err, size)
	}

	m.kill(1) // its readings were flushed, and the correction reaches it later
	label("night", "day")
	m.start().dated().train("--effort", "1")
	sense(first+401, true)
	post(t, gate, first+402, frame(5))
	day, night := m.answerAt(first+401, 2), m.answerAt(first+402, 1)
	if *day.Label != "day" || *night.Label != "night" {
		t.Errorf("after the correction: %s and %s", *day.Label, *night.Label)
	}

	status, text := fetch("POST", fmt.Sprintf("http://%s/?time=%d", hall, first+86400), "5")
	if status != http.StatusBadRequest {
		t.Errorf("a reading from tomorrow gave %d: %s", status, text)
	}
	node := m.status()[0]
	if node.BadReadings != 1 || node.Readings != 302 || node.ReadingAge == nil || len(node.Warnings) == 0 {
		t.Errorf("the status is %+v, with %+v", node, node.Live)
	}
	run(t, "sink", "add", m.dir, "guest", "--read-only")
	refuse(t, "read-only", "sink", "label", m.folder().SinkDir("guest"),
		textFile(t, fmt.Sprintf("time,label\n%d,day\n", first)))
}

func TestLabelsAddToTheRowsOfAFile(t *testing.T) {
	t.Parallel()
	rows := "a_x,b_x,level\n"
	for i := range 200 {
		x := float64(i*37%100) / 10
		rows += fmt.Sprintf("%g,%g,%g\n", x, -x, 2*x)
	}
	a := freeAddress(t)
	m := newMesh(t, "--data", textFile(t, rows), "--label", "level", "--input", "a=http://"+a, "--late",
		"1h").start().dated().train()
	first, labels := time.Now().Unix()-1000, "time,level\n"
	for i := range int64(240) { // beyond all that the file has
		post(t, a, first+i, fmt.Sprint(20+i%10))
		labels += fmt.Sprintf("%d,%d\n", first+i, 100)
	}
	if said := run(t, "sink", "label", m.dir, textFile(t, labels)); !strings.Contains(said, "240 recorded readings") {
		t.Error(said)
	}
	m.train("--effort", "1")
	post(t, a, first+300, "25")
	post(t, a, first+301, "5")
	high, low := *m.answerAt(first+300, 1).Value, *m.answerAt(first+301, 1).Value
	if math.Abs(float64(high)-100) > 10 || math.Abs(float64(low)-10) > 5 {
		t.Errorf("got %g and %g, want 100 and 10", high, low)
	}
}

func TestTheDaemonReportsToItsDevice(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--node", "hall=light", "--node", "desk=sound", "--task", "value", "--input",
		"desk=command:no-such-program")
	socket, err := net.ListenPacket("unixgram", filepath.Join(filepath.Dir(m.dir), "n"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	hall, desk, daemon := freeAddress(t), freeAddress(t), filepath.Join(bin, "patchworkd")
	m.launch(0, "env", "NOTIFY_SOCKET="+socket.LocalAddr().String(), daemon, "--metrics", hall, m.folder().KitDir(0))
	m.launch(1, daemon, "--metrics", strings.TrimPrefix(desk, "127.0.0.1:"), m.folder().KitDir(1))

	_ = socket.SetDeadline(time.Now().Add(patience))
	for _, want := range []string{"READY=1", "WATCHDOG=1"} {
		got := make([]byte, 64)
		if n, _, err := socket.ReadFrom(got); string(got[:n]) != want {
			t.Fatalf("systemd was told %q (%v), want %s", got[:n], err, want)
		}
	}
	for url, want := range map[string]string{
		hall + "/metrics": "patchwork_neighbours 1", hall + "/health": "ok",
		desk + "/metrics": `patchwork_warning{code="input"} 1`, desk + "/health": "no-such-program",
	} {
		await(t, url+" says "+want, func() bool {
			_, text := fetch("GET", "http://"+url, "")
			return strings.Contains(text, want)
		})
	}
}
