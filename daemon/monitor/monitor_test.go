package monitor

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
	"patchwork/manifest"
)

func get(m *Monitor, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func TestMetricsHaveTheAnswerAndWhatIsMeasuredOfEachLink(t *testing.T) {
	var m Monitor
	status := wire.Status{Links: []wire.Link{
		{Slot: 1, RoundTrip: 250 * time.Millisecond, Rate: 2500, Sent: 900, BytesADay: 70_000},
		{Slot: 2},
	}}
	var mesh manifest.Manifest
	mesh.Nodes = []manifest.Node{{Name: "hall"}, {Name: `the "desk"`}, {Name: "vent"}}
	mesh.Scene.Target = dataset.Target{Name: "state", Classes: []string{"empty", `"busy"`}}
	m.Observe(status, &mesh, []prediction.Row{prediction.NewRow(mesh.Scene.Target, 1_780_000_000_000, 1, 0.75)})
	metrics := get(&m, "/metrics").Body.String()
	for line, want := range map[string]bool{
		`link_round_trip_seconds{neighbour="the \"desk\""} 0.25`:    true,
		`link_rate_bytes_per_second{neighbour="the \"desk\""} 2500`: true,
		`link_bytes_per_day{neighbour="the \"desk\""} 70000`:        true,
		`answer_class{label="\"busy\"",target="state"} 1`:           true,
		`answer_confidence{target="state"} 0.75`:                    true,
		`answer_timestamp_seconds{target="state"} 1.78e+09`:         true,
		`link_sent_bytes_total{neighbour="vent"} 0`:                 true,
		`link_rate_bytes_per_second{neighbour="vent"}`:              false,
	} {
		if strings.Contains(metrics, line) != want {
			t.Errorf("whether the metrics have %s should be %t", line, want)
		}
	}
}

func TestHealthFailsUntilTheNodeRunsAndWhileItWarns(t *testing.T) {
	var m Monitor
	var status wire.Status
	expect := func(code int, words string) {
		t.Helper()
		reply := get(&m, "/health")
		if reply.Code != code || !strings.Contains(reply.Body.String(), words) {
			t.Errorf("got %d and %q, want %d and %q", reply.Code, reply.Body, code, words)
		}
	}
	expect(http.StatusServiceUnavailable, "starting")
	m.Observe(status, nil, nil)
	expect(http.StatusOK, "ok")
	status.Report.Health.Warnings = []wire.Warning{{Code: "input", Cause: "one"}, {Code: "input", Cause: "two"}}
	m.Observe(status, nil, nil)
	expect(http.StatusServiceUnavailable, "input: two")
	if metrics := get(&m, "/metrics").Body.String(); !strings.Contains(metrics, `warning{code="input"} 1`) {
		t.Errorf("two warnings of one code gave\n%s", metrics)
	}
}
