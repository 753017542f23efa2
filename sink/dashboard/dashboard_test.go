package dashboard

import (
	"cmp"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
	"patchwork/topology"
)

func TestWhoMayDoWhat(t *testing.T) {
	mesh := sinktest.New(t, sinktest.Table(t, []string{"no", "yes"}, sinktest.Sensors(1, 1)), kit.Plan{})
	d, err := Listen(mesh.Folder, "127.0.0.1:0")
	sinktest.Must(t, err)
	defer func() { _ = d.listener.Close() }()
	for _, c := range []struct {
		why, path, body, host, from, header string
		want                                int
	}{
		{why: "the page", path: "/", want: http.StatusOK},
		{why: "by name", path: "/state", host: "localhost:1", want: http.StatusOK},
		{why: "by IPv6", path: "/mesh", host: "[::1]:1", want: http.StatusOK},
		{why: "a phone may look", path: "/state", host: "192.0.2.1:1", from: "192.0.2.2:1", want: http.StatusOK},
		{why: "but not touch", path: "/play", body: `{"on":true}`, host: "192.0.2.1:1", from: "192.0.2.2:1", want: http.StatusForbidden},
		{why: "a rebound name", path: "/state", host: "localhost.example:1", want: http.StatusForbidden},
		{why: "a rebound switch", path: "/play", body: `{"on":true}`, host: "other.example:1", header: "Sec-Fetch-Site: same-origin", want: http.StatusForbidden},
		{why: "another site", path: "/play", body: `{"on":true}`, header: "Sec-Fetch-Site: cross-site", want: http.StatusForbidden},
		{why: "another port", path: "/play", body: `{"on":true}`, header: "Sec-Fetch-Site: same-site", want: http.StatusForbidden},
		{why: "an older browser", path: "/play", body: `{"on":true}`, header: "Origin: http://other.example", want: http.StatusForbidden},
		{why: "a form", path: "/play", body: `{"on":true}`, header: "Content-Type: text/plain", want: http.StatusForbidden},
		{why: "a link", path: "/play?on=true", want: http.StatusNotFound},
		{why: "garbage", path: "/play", body: `{"on":`, want: http.StatusBadRequest},
		{why: "too much", path: "/play", body: strings.Repeat(" ", maxOrder) + `{"on":true}`, want: http.StatusBadRequest},
		{why: "no such node", path: "/switch", body: `{"node":"z"}`, want: http.StatusConflict},
		{why: "a node that up did not start", path: "/switch", body: `{"node":"a"}`, want: http.StatusConflict},
		{why: "no range", path: "/fly", body: `{}`, want: http.StatusConflict},
		{why: "a flight", path: "/fly", body: `{"range":1}`, header: "Sec-Fetch-Site: same-origin", want: http.StatusOK},
		{why: "a second at once", path: "/fly", body: `{"range":1}`, want: http.StatusConflict},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, c.path, strings.NewReader(c.body)), httptest.NewRecorder()
		request.Host, request.RemoteAddr = cmp.Or(c.host, "127.0.0.1:1"), cmp.Or(c.from, "127.0.0.1:2")
		if c.body != "" {
			request.Method = http.MethodPost
			request.Header.Set("Content-Type", "application/json")
		}
		if name, value, found := strings.Cut(c.header, ": "); found {
			request.Header.Set(name, value)
		}
		d.handler().ServeHTTP(reply, request)
		if now, _ := d.now(); reply.Code != c.want || now.Playing || reply.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %d %s, want %d", c.why, reply.Code, reply.Body, c.want)
		}
	}
}

// answered has the sink hear two nodes, of which the first answers alike and the second 0.
func answered(sample int64, guess float32) collection.Sample {
	return collection.Sample{Sample: sample, Fused: collection.Answer{Guess: guess, Heard: topology.Full(2)}, Own: []collection.OwnAnswer{
		{Slot: 0, Answer: collection.Answer{Guess: guess, Heard: topology.Full(2)}},
		{Slot: 1, Answer: collection.Answer{Heard: topology.SetOf(1)}},
	}}
}

func TestHistoryKeepsTheLatestOfEachSample(t *testing.T) {
	h := history{target: dataset.Target{Classes: []string{"a", "b", "c"}}, truth: func(sample int64) (float32, bool) { return 2, sample%2 == 0 }}
	for sample := range int64(maxHistory + 100) {
		h.add(answered(sample, 0))
	}
	for sample := range int64(maxHistory/4 + 100) { // the first hundred are too old by now
		h.add(answered(sample, 2))
	}
	a := h.summary()
	if p := a.Total; p.First.Sample != 100 || p.Samples != maxHistory || p.Labelled != maxHistory/2 || p.Heard != 2 || *p.OwnHeard != 1.5 || *p.Score != 0.25 || *p.OwnScore != 0.125 {
		t.Errorf("the total is %+v, with scores %g and %g", p, *p.Score, *p.OwnScore)
	}
	if len(a.Points) > maxPoints || *a.Points[0].Score != 1 || *a.Points[len(a.Points)-1].Score != 0 {
		t.Errorf("%d points, which should fall from 1 to 0", len(a.Points))
	}
	if l := a.Latest; len(l) != maxLatest || l[0].Sample != maxHistory+99 || l[0].Truth != nil || *l[1].Truth != "c" || l[0].Own[1].Count != 1 {
		t.Errorf("the latest are %+v", l)
	}
}

func TestHistoryScoresValuesByR2(t *testing.T) {
	h := history{truth: func(sample int64) (float32, bool) { return float32(4 * sample), true }}
	if h.add(answered(0, 1)); h.summary().Total.Score != nil {
		t.Error("one sample has an R²")
	}
	if h.add(answered(1, 3)); math.Abs(*h.summary().Total.Score-0.75) > 1e-9 {
		t.Errorf("R² is %g, want 0.75", *h.summary().Total.Score)
	}
}
