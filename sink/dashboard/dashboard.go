// Package dashboard serves one page that shows a mesh as a sink sees it. Only a viewer who
// has the token in the page's address gets in. A viewer on this machine may also kill
// and revive daemons, launch a flight, give labels and order training. The same server
// gives programs the sink's answers as JSON.
//
// The package learns about the mesh only through package sink. Background tasks keep a
// state up to date and the page only reads that, so a hundred viewers cost the nodes no
// more than one. The page is plain files in the binary, and loads nothing else.
package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"patchwork/internal/labels"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/sink/collection"
)

const (
	// DefaultAddress is on loopback, and below the ports that a mesh takes by default.
	DefaultAddress = "127.0.0.1:20999"
	// period paces the background tasks. It trades how fresh the page is against their load.
	period = 500 * time.Millisecond
	// watchTimeout is how long after the page's last request somebody counts as watching.
	watchTimeout = 5 * time.Second
	// headerTimeout and idleTimeout end connections that say nothing.
	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute
)

// validToken admits what is hard to guess, and stays the same in an address and in a header.
var validToken = regexp.MustCompile(`^[\w-]{16,}$`)

// Dashboard is safe for concurrent use.
type Dashboard struct {
	// Tethered makes revived daemons end with this process. Set it before Serve.
	Tethered bool

	folder   *kit.Folder
	token    string
	listener net.Listener
	// host is the name that the listener was asked for, by which a browser may call it.
	host string
	// flights carries a launch to the task that flies it.
	flights chan launch
	// runs carries an order to train to the task that gives it.
	runs chan struct{}
	// ground is the sink that requests share. Serve opens it.
	ground *sink.Sink

	mu     sync.Mutex
	state  state
	survey sink.Survey
	// collection reads the sink's file by the survey's manifest.
	collection *collection.Collection
	// labels are those that the mesh holds, and take is that of the rows now in play.
	labels labels.Set
	take   uint64
	// watched is when the page last asked for the state, and studied when for the impact.
	watched, studied time.Time
	// stopFollowing interrupts the continuous collecting.
	stopFollowing context.CancelFunc
}

// Listen takes an address for the dashboard of a sink's folder. Call Serve next.
func Listen(folder *kit.Folder, address string) (*Dashboard, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is no address for `listen`: give a host and a port, such as %s",
			address, DefaultAddress)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with `listen`", err)
	}
	return &Dashboard{
		folder: folder.Clone(), token: rand.Text(), listener: listener, host: host,
		flights: make(chan launch, 1), runs: make(chan struct{}, 1), state: state{Collecting: true},
		survey: sink.Survey{Manifest: folder.Manifest}, collection: collection.Open(folder), stopFollowing: func() {},
	}, nil
}

// SetToken replaces the random token, for programs that must outlast a restart. Call it before Serve.
func (d *Dashboard) SetToken(token string) error {
	if !validToken.MatchString(token) {
		return errors.New("a token needs at least 16 characters, and may have only letters, digits, - and _")
	}
	d.token = token
	return nil
}

// URL returns the page's address. It holds the token, so it is a secret.
func (d *Dashboard) URL() string {
	return "http://" + d.listener.Addr().String() + "/?token=" + d.token
}

// Serve runs until ctx ends or the collection fails.
func (d *Dashboard) Serve(ctx context.Context) error {
	// Each task follows newer manifests by itself, and so has a sink of its own. All but the
	// drone share their connections, since a slow link can ill afford more. The drone
	// drops its links as it flies.
	ground, err := sink.Open(d.folder.Clone())
	if err != nil {
		return err
	}
	defer func() { _ = ground.Close() }()
	d.ground = ground
	drone, err := sink.Open(d.folder.Clone())
	if err != nil {
		return err
	}
	defer func() { _ = drone.Close() }()

	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler: d.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	group.Go(func() error { return server.Serve(d.listener) })
	group.Go(func() error { return d.keepFlying(ctx, drone) })
	group.Go(func() error { return d.keepTraining(ctx) })
	for _, task := range []func(context.Context, *sink.Sink) error{
		d.keepSurveying, d.keepCollecting, d.keepReading, d.keepPlaying, d.keepStudying, d.keepLabels,
	} {
		group.Go(func() error { return task(ctx, ground.Share()) })
	}
	if err := group.Wait(); !errors.Is(err, context.Canceled) && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Say puts a line of narration at the top of the page, or with "" takes it away.
func (d *Dashboard) Say(text string) { d.change(func(s *state) { s.Story = text }) }

func (d *Dashboard) change(edit func(*state)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(&d.state)
}

// snapshot returns the state and the survey behind it. Their parts are replaced, never
// changed in place, so the caller may keep them.
func (d *Dashboard) snapshot() (state, sink.Survey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state, d.survey
}

// note records that the page has just asked for something.
func (d *Dashboard) note(asked *time.Time) { d.change(func(*state) { *asked = time.Now() }) }

// lately reports whether the page has asked for something within watchTimeout.
func (d *Dashboard) lately(asked *time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(*asked) < watchTimeout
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
