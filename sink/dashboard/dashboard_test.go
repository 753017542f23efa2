package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/internal/prediction"
	"patchwork/internal/sinktest"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/sink/collection"
	"patchwork/sink/report"
	"patchwork/topology"
)

func TestWhoMayDoWhat(t *testing.T) {
	mesh := sinktest.New(t, sinktest.Table(t, []string{"no", "yes"}, sinktest.Sensors(1, 1)), kit.Plan{})
	d, err := Listen(mesh.Folder, "127.0.0.1:0")
	sinktest.Must(t, err)
	defer func() { _ = d.listener.Close() }()
	if d.SetToken("short") == nil || d.SetToken("long enough but&not plain") == nil {
		t.Error("a bad token was taken")
	}
	sinktest.Must(t, d.SetToken("a-token-for-the-test"))
	const play, far = `{"on":true}`, "192.0.2.2:1"
	const ok, forbidden, conflict = http.StatusOK, http.StatusForbidden, http.StatusConflict
	const sameOrigin, noToken = "Sec-Fetch-Site: same-origin", "Authorization: "
	// Each request has the token in its Authorization header, unless its own header replaces that.
	for _, c := range []struct {
		why, path, body, host, from, header string
		want                                int
	}{
		{why: "the printed address", path: d.URL(), header: noToken, want: ok},
		{why: "the answers with no token", path: "/answers", header: noToken, want: forbidden},
		{why: "labels from afar", path: "/label", body: `{}`, from: far, want: forbidden},
		{why: "labels with no live input", path: "/label", body: `{}`, want: conflict},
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

// predicting returns the manifest of two nodes that each have a column.
func predicting(classes ...string) *manifest.Manifest {
	m := new(manifest.Manifest)
	m.Scene.Target.Classes = classes
	for _, name := range []string{"a", "b"} {
		m.Nodes = append(m.Nodes, manifest.Node{Name: name, View: dataset.View{Columns: make([]dataset.Column, 1)}})
	}
	return m
}

func TestHistoryKeepsTheLatestOfEachSample(t *testing.T) {
	h := history{
		manifest: predicting("a", "b", "c"),
		truth:    func(sample int64) (float32, bool) { return 2, sample%2 == 0 },
	}
	for sample := range int64(maxHistory + 100) {
		h.add(answered(sample, 0), false)
	}
	for sample := range int64(maxHistory/4 + 100) { // the first hundred are too old by now
		h.add(answered(sample, 2), false)
	}
	a := h.summary(0)
	p := a.Total
	if a.Points[0].First.Sample != 100 || p.Samples != maxHistory || p.Labelled != maxHistory/2 ||
		*p.Heard != 2 || *p.OwnHeard != 1.5 || *p.Score != 0.25 || *p.OwnScore != 0.125 {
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
	h := history{
		manifest: predicting(), truth: func(sample int64) (float32, bool) { return float32(4 * sample), true },
	}
	h.add(answered(0, 1), false)
	if h.summary(0).Total.Score != nil {
		t.Error("one sample has an R²")
	}
	h.add(answered(1, 3), false)
	if math.Abs(*h.summary(0).Total.Score-0.75) > 1e-9 {
		t.Errorf("R² is %g, want 0.75", *h.summary(0).Total.Score)
	}
}

// noon is 2026-05-28 12:00:00 UTC.
const noon = 1_779_969_600_000

func liveMesh(classes ...string) *manifest.Manifest {
	m := predicting(classes...)
	m.Live = &manifest.Live{WindowMS: 1000}
	return m
}

func TestALiveHistoryHasGapsAndTellsCloseValuesApart(t *testing.T) {
	h := history{manifest: liveMesh(), truth: func(int64) (float32, bool) { return 0, false }}
	h.add(answered(7, 101325), false) // A row of a file has no place in time.
	h.add(answered(noon, 101325.25), false)
	h.add(answered(noon+2000, 101326.5), false)
	for now, want := range map[int64][]int{noon + 4000: {1, 0, 1}, noon + 7000: {1, 0, 1, 0, 0, 0, 0, 0}} {
		var counts []int
		for _, p := range h.summary(now).Points {
			counts = append(counts, p.Samples)
		}
		if !slices.Equal(counts, want) {
			t.Errorf("after %d ms the stretches have %v samples, want %v", now-noon, counts, want)
		}
	}
	a := h.summary(noon + 365*24*3600_000)
	if len(a.Points) > maxPoints+2 || a.Latest[0].Text != "101326.50" || a.Latest[1].Text != "101325.25" {
		t.Errorf("a year on there are %d points, and the latest are %+v", len(a.Points), a.Latest)
	}
}

func TestTimesOnThePageAreReadBackAsLabels(t *testing.T) {
	for zone, want := range map[string]string{"": "2026-05-28 12:00:00 UTC", "+05:30": "2026-05-28 17:30:00+05:30"} {
		m := liveMesh("no", "yes")
		m.Scene.Zone = zone
		shown := momentOf(noon, m).Time
		r, err := parseLabel(m, shown[:19], momentOf(noon+9000, m).Time, "yes")
		if shown != want || err != nil || r.From != noon || r.To != noon+9000 || r.Target != 1 {
			t.Errorf("noon is shown as %q, and read back as %+v, %v", shown, r, err)
		}
	}
	for words, typed := range map[string][3]string{
		"not a time":     {"soon", "2026-05-28", "no"},
		"give the date":  {"12:00", "13:00", "no"},
		"ends before":    {"2026-05-29", "2026-05-28", "no"},
		"is not a class": {"2026-05-28", "2026-05-29", "maybe"},
	} {
		_, err := parseLabel(liveMesh("no", "yes"), typed[0], typed[1], typed[2])
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gives %v, want %q", typed, err, words)
		}
	}
}

func TestASensorThatIsStillHeardIsNotSilent(t *testing.T) {
	m, s := liveMesh(), state{Now: moment{Sample: noon}}
	for slot, n := range m.Nodes {
		line := report.Node{Name: n.Name, Alive: true, Live: &report.Live{ReadingAge: new(60.0)}}
		s.Nodes = append(s.Nodes, node{Node: line, slot: slot})
	}
	for age, want := range map[int64]string{1000: "No readings come from b.", 60_000: "No readings come from a, b."} {
		s.Answers.Latest = []sample{{moment: moment{Sample: noon - age}, Heard: topology.SetOf(0)}}
		s.markSilent(m)
		if alerts := s.alerts(m, "mesh"); !slices.Equal(alerts, []string{want}) {
			t.Errorf("with an answer of %d ms ago the alerts are %q, want %q", age, alerts, want)
		}
	}
}

func TestAProgramPagesThroughTheAnswers(t *testing.T) {
	mesh := sinktest.New(t, sinktest.Table(t, []string{"no", "yes"}, sinktest.Sensors(1, 1)), kit.Plan{})
	mesh.Stock(0, noon, 1000, 5, 1)
	d, err := Listen(mesh.Start(0).Folder, "127.0.0.1:0")
	sinktest.Must(t, err)
	defer func() { _ = d.listener.Close() }()
	get := func(query string) string {
		reply, address := httptest.NewRecorder(), "http://localhost/answers?token="+d.token+"&"+query
		d.handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, address, nil))
		var page struct {
			Answers []prediction.Row
			Next    int64
			More    bool
		}
		if json.Unmarshal(reply.Body.Bytes(), &page) != nil {
			return fmt.Sprint(reply.Code)
		}
		var text string
		for _, row := range page.Answers {
			text += fmt.Sprint(row.Node, (row.Sample-noon)/1000, " ")
		}
		return fmt.Sprint(text, max(0, page.Next-noon), " ", page.More)
	}
	if got := get("last=1"); got != "0 false" {
		t.Errorf("an empty sink gives %q", got)
	}
	sinktest.Collect(t, sinktest.Open(t, mesh.Dir))
	for query, want := range map[string]string{
		"": "0 1 2 3 4 4001 false", "limit=2": "0 1 1001 true", "last=9": "0 1 2 3 4 4001 false",
		"last=1&per_node=true": "a4 4001 false", fmt.Sprint("from=", noon+1001, "&to=", noon+3000): "2 3 3001 false",
		fmt.Sprint("from=", noon+4001): "4001 false",
		"limit=0":                      "400", "from=today": "400", "last=1&from=0": "400", "form=1": "400",
	} {
		if got := get(query); got != want {
			t.Errorf("?%s gives %q, want %q", query, got, want)
		}
	}
}
