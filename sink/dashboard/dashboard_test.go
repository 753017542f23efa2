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
	const play, far = `{"on":true}`, "192.0.2.2:1"
	const ok, forbidden, conflict = http.StatusOK, http.StatusForbidden, http.StatusConflict
	const sameOrigin, noToken = "Sec-Fetch-Site: same-origin", "Authorization: "
	// Each request has the token in its Authorization header, unless its own header replaces that.
	for _, c := range []struct {
		why, path, body, host, from, header string
		want                                int
	}{
		{why: "the printed address", path: d.URL(), header: noToken, want: ok},
		{why: "a script", path: "/app.js", header: noToken, want: ok},
		{why: "the page with no token", path: "/", header: noToken, want: forbidden},
		{why: "the state with no token", path: "/state", header: noToken, want: forbidden},
		{why: "the mesh with a wrong token", path: "/mesh?token=x", header: noToken, want: forbidden},
		{why: "a switch with a wrong token", path: "/play", body: play, header: noToken + "Bearer x", want: forbidden},
		{why: "the state as a script", path: "/state/.js", header: noToken, want: http.StatusNotFound},
		{why: "by name", path: "/state", host: "localhost:1", want: ok},
		{why: "by IPv6", path: "/mesh", host: "[::1]:1", want: ok},
		{why: "a phone may look", path: "/state", host: "192.0.2.1:1", from: far, want: ok},
		{why: "but not touch", path: "/play", body: play, host: "192.0.2.1:1", from: far, want: forbidden},
		{why: "a rebound name", path: "/state", host: "localhost.example:1", want: forbidden},
		{why: "a rebound switch", path: "/play", body: play, host: "b.example:1", header: sameOrigin, want: forbidden},
		{why: "another site", path: "/play", body: play, header: "Sec-Fetch-Site: cross-site", want: forbidden},
		{why: "another port", path: "/play", body: play, header: "Sec-Fetch-Site: same-site", want: forbidden},
		{why: "an older browser", path: "/play", body: play, header: "Origin: http://b.example", want: forbidden},
		{why: "a form", path: "/play", body: play, header: "Content-Type: text/plain", want: forbidden},
		{why: "a link", path: "/play?on=true", want: http.StatusNotFound},
		{why: "garbage", path: "/play", body: `{"on":`, want: http.StatusBadRequest},
		{why: "too much", path: "/play", body: strings.Repeat(" ", maxOrder) + play, want: http.StatusBadRequest},
		{why: "no such node", path: "/switch", body: `{"node":"z"}`, want: conflict},
		{why: "a node that up did not start", path: "/switch", body: `{"node":"a"}`, want: conflict},
		{why: "no range", path: "/fly", body: `{}`, want: conflict},
		{why: "a flight", path: "/fly", body: `{"range":1}`, header: sameOrigin, want: ok},
		{why: "a second at once", path: "/fly", body: `{"range":1}`, want: conflict},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, c.path, strings.NewReader(c.body)), httptest.NewRecorder()
		request.Host, request.RemoteAddr = cmp.Or(c.host, "127.0.0.1:1"), cmp.Or(c.from, "127.0.0.1:2")
		request.Header.Set("Authorization", "Bearer "+d.token)
		if c.body != "" {
			request.Method = http.MethodPost
			request.Header.Set("Content-Type", "application/json")
		}
		if name, value, found := strings.Cut(c.header, ": "); found {
			request.Header.Set(name, value)
		}
		d.handler().ServeHTTP(reply, request)
		now, _ := d.snapshot()
		if reply.Code != c.want || now.Playing || reply.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %d %s, want %d", c.why, reply.Code, reply.Body, c.want)
		}
	}
}

// answered has the sink hear two nodes, of which the first answers alike and the second 0.
func answered(sample int64, guess float32) collection.Sample {
	fused := collection.Answer{Guess: guess, Heard: topology.Full(2)}
	return collection.Sample{Sample: sample, Fused: fused, Own: []collection.OwnAnswer{
		{Slot: 0, Answer: fused},
		{Slot: 1, Answer: collection.Answer{Heard: topology.SetOf(1)}},
	}}
}

func TestHistoryKeepsTheLatestOfEachSample(t *testing.T) {
	h := history{
		target: dataset.Target{Classes: []string{"a", "b", "c"}},
		truth:  func(sample int64) (float32, bool) { return 2, sample%2 == 0 },
	}
	for sample := range int64(maxHistory + 100) {
		h.add(answered(sample, 0))
	}
	for sample := range int64(maxHistory/4 + 100) { // the first hundred are too old by now
		h.add(answered(sample, 2))
	}
	a := h.summary()
	p := a.Total
	if p.First.Sample != 100 || p.Samples != maxHistory || p.Labelled != maxHistory/2 ||
		p.Heard != 2 || *p.OwnHeard != 1.5 || *p.Score != 0.25 || *p.OwnScore != 0.125 {
		t.Errorf("the total is %+v, with scores %g and %g", p, *p.Score, *p.OwnScore)
	}
	if len(a.Points) > maxPoints || *a.Points[0].Score != 1 || *a.Points[len(a.Points)-1].Score != 0 {
		t.Errorf("%d points, which should fall from 1 to 0", len(a.Points))
	}
	l := a.Latest
	if len(l) != maxLatest || l[0].Sample != maxHistory+99 || l[0].Truth != nil ||
		*l[1].Truth != "c" || l[0].Own[1].Count != 1 {
		t.Errorf("the latest are %+v", l)
	}
}

func TestHistoryScoresValuesByR2(t *testing.T) {
	h := history{truth: func(sample int64) (float32, bool) { return float32(4 * sample), true }}
	h.add(answered(0, 1))
	if h.summary().Total.Score != nil {
		t.Error("one sample has an R²")
	}
	h.add(answered(1, 3))
	if math.Abs(*h.summary().Total.Score-0.75) > 1e-9 {
		t.Errorf("R² is %g, want 0.75", *h.summary().Total.Score)
	}
}
