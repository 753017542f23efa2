package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"patchwork/dataset/table"
)

const (
	// maxClients and requestPatience bound what slow or many clients can hold.
	maxClients      = 16
	requestPatience = 30 * time.Second
)

func (in *Inputs) serveHTTP(ctx context.Context, working func()) error {
	listener, err := net.Listen("tcp", in.HTTP)
	if err != nil {
		return fmt.Errorf("cannot take readings by HTTP: %w: stop what uses that port, or give the node another", err)
	}
	working()
	server := &http.Server{Handler: in, ReadTimeout: requestPatience, MaxHeaderBytes: MaxLine}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.Serve(netutil.LimitListener(listener, maxClients))
}

// ServeHTTP takes readings by POST, and tells the sender what was wrong with them.
func (in *Inputs) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// Any page can make a browser POST to loopback, but the browser then always
	// says so, even if the page has rebound its own name to this address.
	if request.Header.Get("Origin") != "" || request.Header.Get("Sec-Fetch-Site") != "" {
		http.Error(w, "web pages may not send readings: use a program such as curl", http.StatusForbidden)
		return
	}
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send readings with POST", http.StatusMethodNotAllowed)
		return
	}
	if err := in.takePost(request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// takePost delivers every reading, and returns the first fault.
func (in *Inputs) takePost(request *http.Request) error {
	ctx := request.Context()
	body, err := io.ReadAll(io.LimitReader(request.Body, int64(in.maxMessage())+1))
	var at time.Time
	if text := request.URL.Query().Get("time"); text != "" && err == nil {
		at, err = table.Time(text)
	}
	if err != nil {
		return in.Deliver(ctx, Reading{Err: err})
	}
	readings := in.parseMessage(body, "")
	if len(readings) == 0 {
		return in.Deliver(ctx, Reading{Err: errors.New("the request has no reading: put one in its body")})
	}
	for _, reading := range readings {
		reading.Time = cmp.Or(reading.Time, at)
		err = cmp.Or(err, in.Deliver(ctx, reading))
	}
	return err
}
