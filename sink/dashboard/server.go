package dashboard

import (
	"cmp"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"patchwork/topology"
)

//go:embed page
var files embed.FS

// policy lets the page load only its own files, and nobody frame it. Trusted types
// make the browser itself refuse to turn any text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// maxOrder caps the body of a POST.
const maxOrder = 4 << 10

// order is the body of a POST. Each control reads its own fields.
type order struct {
	Node  string  `json:"node"`
	On    bool    `json:"on"`
	Range float64 `json:"range"`
	From  string  `json:"from"`
	To    string  `json:"to"`
	Label string  `json:"label"`
}

func (d *Dashboard) handler() http.Handler {
	page, _ := fs.Sub(files, "page") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /mesh", func(w http.ResponseWriter, _ *http.Request) {
		_, survey := d.snapshot()
		reply(w, describe(d.folder, survey.Manifest))
	})
	mux.HandleFunc("GET /state", func(w http.ResponseWriter, r *http.Request) {
		d.note(&d.watched)
		if r.URL.Query().Has("impact") {
			d.note(&d.studied)
		}
		state, survey := d.snapshot()
		state.Controls = fromThisMachine(r)
		state.Alerts, state.Advice = state.alerts(survey.Manifest, d.folder.Dir), state.advice(survey.Manifest)
		if picked, err := strconv.Atoi(r.URL.Query().Get("sensor")); err == nil {
			state.Sensor = chartSensor(survey.Manifest, state.Answers.estimated, picked)
		}
		reply(w, state.about(r.URL.Query().Get("node")))
	})
	mux.HandleFunc("GET /answers", d.serveAnswers)
	mux.Handle("POST /label", d.control(func(r *http.Request, o order) error {
		return d.label(r.Context(), o.From, o.To, o.Label)
	}))
	mux.Handle("POST /train", d.control(func(*http.Request, order) error { return d.train() }))
	mux.Handle("POST /switch", d.control(func(r *http.Request, o order) error {
		_, survey := d.snapshot()
		slot, found := survey.Manifest.Slot(o.Node)
		if !found {
			return fmt.Errorf("the mesh has no node %q", o.Node)
		}
		return d.Switch(r.Context(), topology.SetOf(slot), o.On)
	}))
	mux.Handle("POST /fly", d.control(func(_ *http.Request, o order) error {
		_, err := d.Fly(o.Range)
		return err
	}))
	mux.Handle("POST /play", d.control(func(_ *http.Request, o order) error {
		d.Play(o.On)
		return nil
	}))
	mux.Handle("POST /collect", d.control(func(_ *http.Request, o order) error {
		d.Collect(o.On)
		return nil
	}))
	return d.guard(http.NewCrossOriginProtection().Handler(mux))
}

// guard lets in only requests that have the token, and keeps other sites from reading or
// framing the page.
func (d *Dashboard) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case !d.knowsHost(r):
			http.Error(w, "open the dashboard by its IP address, as localhost, or by the name that it listens on",
				http.StatusForbidden)
		case !isAsset(r.URL.Path) && !d.hasToken(r):
			http.Error(w, "the token is missing or out of date: open the whole address that the dashboard printed",
				http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knowsHost stops DNS rebinding. Another site could point its own name at this address, so
// a request must use a name that no other site controls.
func (d *Dashboard) knowsHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, d.host)
}

// isAsset reports whether a path names one of the page's scripts, styles or icons. A browser
// loads those without the token, and they say nothing of the mesh.
func isAsset(urlPath string) bool {
	return slices.Contains([]string{".js", ".css", ".svg"}, path.Ext(urlPath))
}

// hasToken looks in the address and in the Authorization header. The token is never put in
// a cookie, since a browser sends that to every port of a host, and so to other users' servers.
func (d *Dashboard) hasToken(r *http.Request) bool {
	_, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := cmp.Or(credentials, r.URL.Query().Get("token"))
	return subtle.ConstantTimeCompare([]byte(given), []byte(d.token)) == 1
}

func fromThisMachine(r *http.Request) bool {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && from.Addr().IsLoopback()
}

// control serves a switch. It demands JSON, which shuts out the forms of browsers that are
// too old to say where a request came from.
func (d *Dashboard) control(obey func(*http.Request, order) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !fromThisMachine(r) || r.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "the switches work only from the dashboard's page, on the machine that serves it",
				http.StatusForbidden)
			return
		}
		var o order
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder)).Decode(&o); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if err := obey(r, o); err != nil {
			http.Error(w, d.explain(err), http.StatusConflict)
		}
	})
}

func reply[T mesh | state | answerPage](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(body); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
