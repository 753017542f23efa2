package input

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"patchwork/daemon/live/input/frame"
	"patchwork/daemon/live/input/message"
	"patchwork/gossip/wire"
)

const (
	// tokenVariable holds a token of the user's choosing, in the device's environment.
	tokenVariable = "PATCHWORK_HTTP_TOKEN"

	// maxClients caps the open connections, and maxBodies the bytes of the bodies that
	// are in memory at once. Further requests wait their turn.
	maxClients = 64
	maxBodies  = 2 * frame.MaxBytes
	// These free a connection that a slow or idle client holds. Longer ones would suit
	// worse links, and let fewer such clients keep the others out.
	headerTimeout = 5 * time.Second
	bodyTimeout   = 30 * time.Second
)

// Token returns the token of the node that has a key: the one in the environment, or
// else one that is derived from the key. So it is in no file that other members have.
func Token(key ed25519.PrivateKey) string {
	mac := hmac.New(sha256.New, key.Seed())
	mac.Write([]byte("patchwork http input"))
	return cmp.Or(os.Getenv(tokenVariable), hex.EncodeToString(mac.Sum(nil)[:16]))
}

// server takes readings by POST.
type server struct {
	config Config
	intake *intake
	faults *faults
	order  message.Order
	bodies *semaphore.Weighted
}

func newServer(config Config, intake *intake, faults *faults) *server {
	return &server{config: config, intake: intake, faults: faults, bodies: semaphore.NewWeighted(maxBodies)}
}

func (s *server) run(ctx context.Context, working func()) error {
	listener, err := net.Listen("tcp", s.config.HTTP)
	if err != nil {
		return fmt.Errorf("cannot take readings by HTTP: %w: stop what uses that port, or give the node another", err)
	}
	working()
	web := &http.Server{
		Handler:           s.handler(listener.Addr().(*net.TCPAddr).IP),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		MaxHeaderBytes:    message.MaxLine,
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	return web.Serve(netutil.LimitListener(listener, maxClients))
}

// handler is for a server that listens at ip. On loopback it asks for a token only if
// the user has chosen one.
func (s *server) handler(ip net.IP) http.HandlerFunc {
	needsToken := !ip.IsLoopback() || os.Getenv(tokenVariable) != ""
	return func(w http.ResponseWriter, request *http.Request) {
		switch {
		// Any page can make a browser POST to loopback, but the browser then always says
		// so, even if the page has rebound its own name to this address.
		case request.Header.Get("Origin") != "" || request.Header.Get("Sec-Fetch-Site") != "":
			http.Error(w, "web pages may not send readings: use a program such as curl", http.StatusForbidden)
		case request.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "send readings with POST", http.StatusMethodNotAllowed)
		case needsToken && !hasToken(request, s.config.Token):
			s.refuseStranger(w, request)
		default:
			s.serve(w, request)
		}
	}
}

// hasToken accepts a token wherever a device is able to put one.
func hasToken(request *http.Request, token string) bool {
	_, credentials, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	_, password, _ := request.BasicAuth()
	for _, offered := range []string{credentials, password, request.URL.Query().Get("token")} {
		if offered != "" && hmac.Equal([]byte(offered), []byte(token)) {
			return true
		}
	}
	return false
}

func (s *server) refuseStranger(w http.ResponseWriter, request *http.Request) {
	const advice = `send the header "Authorization: Bearer TOKEN", with what "patchworkd --token KIT" prints`
	host, _, _ := net.SplitHostPort(request.RemoteAddr)
	s.faults.note("token", wire.WarnInput, fmt.Errorf("a POST from %s lacked the node's token: %s", host, advice))
	w.Header().Set("WWW-Authenticate", `Basic realm="patchwork"`)
	w.Header().Set("Connection", "close")
	http.Error(w, "the request lacks the node's token: "+advice, http.StatusUnauthorized)
}

// serve delivers every reading of a request, and tells the sender the first fault.
func (s *server) serve(w http.ResponseWriter, request *http.Request) {
	p := post{server: s, request: request, control: http.NewResponseController(w), room: s.config.maxMessage()}
	zipped := request.Header.Get("Content-Encoding") == "gzip"
	if request.ContentLength >= 0 && !zipped {
		p.room = int(min(request.ContentLength, int64(p.room)))
	}
	err := s.bodies.Acquire(request.Context(), int64(p.room))
	if err == nil {
		defer s.bodies.Release(int64(p.room))
		err = p.take(request.Context(), zipped)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// post is one request that has been given room for its body.
type post struct {
	*server
	request *http.Request
	control *http.ResponseController
	room    int
	buffer  bytes.Buffer
}

func (p *post) take(ctx context.Context, zipped bool) (err error) {
	p.extendDeadline()
	var body io.Reader = p.request.Body
	if zipped {
		body, err = gzip.NewReader(body)
		if err != nil {
			return p.intake.refuse(ctx, fmt.Errorf("the body is not gzip, as its header says: %w", err))
		}
	}
	kind, parameters, _ := mime.ParseMediaType(p.request.Header.Get("Content-Type"))
	if strings.HasPrefix(kind, "multipart/") {
		return p.takeParts(ctx, multipart.NewReader(body, parameters["boundary"]), kind == "multipart/x-mixed-replace")
	}
	return p.takeMessage(ctx, body, p.request.URL.Path, &p.order)
}

// takeParts takes each part as a message, whose topic ends in the part's name. A
// camera's stream is thinned as any other is.
func (p *post) takeParts(ctx context.Context, parts *multipart.Reader, isStream bool) error {
	var pace framePace
	if isStream && p.config.camera() {
		pace.window = p.config.Window
	}
	var first error
	taken := false
	for {
		p.extendDeadline()
		part, err := parts.NextPart()
		switch {
		case errors.Is(err, io.EOF) && taken:
			return first
		case errors.Is(err, io.EOF):
			return cmp.Or(first, errors.New("no part of the request has a reading"))
		case err != nil:
			return p.intake.refuse(ctx, fmt.Errorf("cannot read the request's parts: %w", err))
		case !pace.admits():
			continue
		}
		err = p.takeMessage(ctx, part, path.Join(p.request.URL.Path, part.FormName()), nil)
		if !isPassedOver(err) {
			first, taken = cmp.Or(first, err), true
		}
	}
}

func (p *post) takeMessage(ctx context.Context, body io.Reader, topic string, order *message.Order) error {
	// One byte beyond the room shows the intake that the message is too long.
	p.buffer.Reset()
	p.buffer.Grow(p.room + 1 + bytes.MinRead)
	if _, err := p.buffer.ReadFrom(io.LimitReader(body, int64(p.room)+1)); err != nil {
		return p.intake.refuse(ctx, fmt.Errorf("cannot read the request: %w", err))
	}
	return p.intake.take(ctx, received{
		Message: message.Message{Topic: topic, Body: p.buffer.Bytes(), Arrived: time.Now(), Order: order},
		time:    p.request.URL.Query().Get("time"),
	})
}

// extendDeadline keeps the time that a request has waited, or has spent on earlier
// parts, from counting against it.
func (p *post) extendDeadline() {
	_ = p.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // the server's own deadline then stands
}
