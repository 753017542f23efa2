package dashboard

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"patchwork/topology"
)

//go:embed page
var files embed.FS

// policy lets the page load only its own files, and nobody frame it. Trusted types
// make the browser itself refuse to turn any text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// maxOrder caps the body of a POST.
const maxOrder = 4 << 10

// order is the body of a POST. Each control reads its own fields.
type order struct {
	Node  string  `json:"node"`
	On    bool    `json:"on"`
	Range float64 `json:"range"`
}

func (d *Dashboard) handler() http.Handler {
	page, _ := fs.Sub(files, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /mesh", func(w http.ResponseWriter, _ *http.Request) {
		_, survey := d.now()
		reply(w, describe(d.dir, survey.Manifest))
	})
	mux.HandleFunc("GET /state", func(w http.ResponseWriter, r *http.Request) {
		if d.note(&d.watched); r.URL.Query().Has("impact") {
			d.note(&d.studied)
		}
		state, _ := d.now()
		state.Controls = fromThisMachine(r)
		reply(w, state)
	})
	mux.Handle("POST /switch", control(func(r *http.Request, o order) error {
		_, survey := d.now()
		slot, found := survey.Manifest.Slot(o.Node)
		if !found {
			return fmt.Errorf("the mesh has no node %q", o.Node)
		}
		return d.Switch(r.Context(), topology.SetOf(slot), o.On)
	}))
	mux.Handle("POST /fly", control(func(_ *http.Request, o order) error {
		_, err := d.Fly(o.Range)
		return err
	}))
	mux.Handle("POST /play", control(func(_ *http.Request, o order) error { d.Play(o.On); return nil }))
	mux.Handle("POST /collect", control(func(_ *http.Request, o order) error { d.Collect(o.On); return nil }))
	return d.guard(http.NewCrossOriginProtection().Handler(mux))
}

// guard keeps other sites from reading or framing the page. One of them could point
// its own name at this address, so the only names allowed are those that nobody can.
func (d *Dashboard) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(host); err != nil && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, d.host) {
			http.Error(w, "open the dashboard by its IP address, as localhost, or by the name given to --listen", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func fromThisMachine(r *http.Request) bool {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && from.Addr().IsLoopback()
}

// control serves a switch. Demanding JSON shuts out the forms of browsers too old to
// say where a request came from.
func control(obey func(*http.Request, order) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var o order
		status, err := http.StatusForbidden, errors.New("the switches work only from the dashboard's page, on the machine that serves it")
		if fromThisMachine(r) && r.Header.Get("Content-Type") == "application/json" {
			status, err = http.StatusBadRequest, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder)).Decode(&o)
		}
		if err == nil {
			status, err = http.StatusConflict, obey(r, o)
		}
		if err != nil {
			http.Error(w, err.Error(), status)
		}
	})
}

func reply[T mesh | state](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(body); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
