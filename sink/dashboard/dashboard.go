// Package dashboard serves one page that shows a mesh as a sink sees it, and lets
// whoever sits at this machine kill and revive its daemons and launch a flight.
//
// It learns everything as any sink does, and the page only ever reads a state that
// is kept ready here, so the nodes are asked no more often for a hundred viewers
// than for one. The page is plain files in the binary, and loads nothing else.
package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"patchwork/manifest/kit"
	"patchwork/sink"
)

const (
	// DefaultAddress is on loopback, and below the ports that a mesh takes by default.
	DefaultAddress = "127.0.0.1:20999"
	// period paces each of the dashboard's chores.
	period = 500 * time.Millisecond
	// attention is how long after the last request somebody counts as watching.
	attention = 5 * time.Second
	// headerPatience and idlePatience end connections that say nothing.
	headerPatience = 10 * time.Second
	idlePatience   = time.Minute
)

// Dashboard is safe for concurrent use.
type Dashboard struct {
	// Tethered makes revived daemons end with this process. Set it before Serve.
	Tethered bool

	dir      string
	listener net.Listener
	// host is the name that the listener was asked for, by which a browser may call it.
	host string
	// flights carries a launch to the chore that flies it.
	flights chan launch

	mu     sync.Mutex
	state  state
	survey sink.Survey
	// watched is when the page last asked for the state, and studied when for the impact.
	watched, studied time.Time
	// stopFollowing interrupts the continuous collecting.
	stopFollowing context.CancelFunc
}

// Listen takes an address for the dashboard of a sink's folder. Call Serve next.
func Listen(folder *kit.Folder, address string) (*Dashboard, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--listen %q: give a host and a port, such as %s", address, DefaultAddress)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	d := &Dashboard{dir: folder.Dir, listener: listener, host: host, flights: make(chan launch, 1), stopFollowing: func() {}}
	d.state.Collecting, d.state.Version, d.survey.Manifest = true, folder.Manifest.Version, folder.Manifest
	return d, nil
}

// URL returns where the page is.
func (d *Dashboard) URL() string { return "http://" + d.listener.Addr().String() + "/" }

// Serve runs until ctx ends or the collection fails.
func (d *Dashboard) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler: d.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerPatience, IdleTimeout: idlePatience,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	group.Go(func() error { return server.Serve(d.listener) })
	for _, chore := range []func(context.Context, *sink.Sink) error{d.keepSurveying, d.keepCollecting, d.keepReading, d.keepPlaying, d.keepStudying, d.keepFlying} {
		group.Go(func() error { return d.withSink(ctx, chore) })
	}
	if err := group.Wait(); !errors.Is(err, context.Canceled) && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// withSink gives a chore a sink of its own, since a sink changes its manifest in place.
func (d *Dashboard) withSink(ctx context.Context, chore func(context.Context, *sink.Sink) error) error {
	folder, err := kit.OpenFolder(d.dir)
	if err != nil {
		return err
	}
	s, err := sink.Open(folder)
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	return chore(ctx, s)
}

// Say puts a line of narration at the top of the page, or with "" takes it away.
func (d *Dashboard) Say(text string) { d.change(func(s *state) { s.Story = text }) }

func (d *Dashboard) change(edit func(*state)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(&d.state)
}

// now returns the state and the survey behind it. Their parts are replaced, never
// changed in place, so the caller may keep them.
func (d *Dashboard) now() (state, sink.Survey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state, d.survey
}

// note records that the page has asked for something, and lately reports whether it has.
func (d *Dashboard) note(asked *time.Time) { d.change(func(*state) { *asked = time.Now() }) }

func (d *Dashboard) lately(asked *time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(*asked) < attention
}

// repeat calls step, with a pause after each, until it fails or ctx ends.
func repeat(ctx context.Context, pause time.Duration, step func() error) error {
	for {
		if err := step(); err != nil {
			return err
		}
		if err := sink.Pause(ctx, pause); err != nil {
			return err
		}
	}
}
