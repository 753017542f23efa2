package netnstest

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	mtu = 1500
	// A radio queues queuePackets full packets, or minQueue of airtime if that is
	// more, and drops what comes beyond that.
	queuePackets = 20
	minQueue     = 2 * time.Second
	// maxFlying bounds the packets of one host that are queued or on their way.
	maxFlying = 1 << 14
)

// Channel describes what each host's radio can do.
type Channel struct {
	// Kbit is the rate in kbit/s of all that one host sends, whoever it is for.
	Kbit float64
	// Delay is one way.
	Delay time.Duration
	// Loss is the share of packets that are lost after using their airtime.
	Loss float64
}

// Radio is some hosts that reach each other over slow, lossy links. Each host has
// a TUN interface, and the test's process carries the packets between them, so
// the kernel needs no netem. Of a Host's methods, only IP and Command apply.
type Radio struct {
	Hosts []*Host

	tuns map[netip.Addr]*os.File

	mu      sync.Mutex
	channel Channel
	sent    int64
}

// flight is a packet on its way.
type flight struct {
	packet  []byte
	to      *os.File
	arrives time.Time
}

// NewRadio builds the hosts, which are removed when the test ends.
func NewRadio(t testing.TB, hosts int, channel Channel) *Radio {
	t.Helper()
	r := &Radio{tuns: make(map[netip.Addr]*os.File), channel: channel}
	n := &Network{t: t, lastIP: subnet.Addr()}
	prefix := "patchwork-" + cryptorand.Text()[:8]
	var carriers sync.WaitGroup
	t.Cleanup(carriers.Wait)
	for i := range hosts {
		h := &Host{network: n, namespace: n.addNamespace(fmt.Sprintf("%s-%d", prefix, i))}
		tun, err := openTUN(h.namespace, "eth0")
		if err != nil {
			t.Fatalf("cannot make a TUN interface, which needs root and /dev/net/tun: %v", err)
		}
		t.Cleanup(func() { _ = tun.Close() })
		n.ip(h.namespace, "link set lo up", "link set eth0 up")
		h.Move()
		// Cubic is what devices run, whatever this machine's default is.
		n.ip(h.namespace, fmt.Sprintf("route replace %s dev eth0 congctl cubic", subnet))
		r.Hosts = append(r.Hosts, h)
		r.tuns[h.ip] = tun
	}
	for i, h := range r.Hosts {
		flying := make(chan flight, maxFlying)
		carriers.Go(func() { r.transmit(r.tuns[h.ip], flying, rand.New(rand.NewPCG(uint64(i), 0))) })
		carriers.Go(func() { land(t.Context(), flying) })
	}
	return r
}

// Set changes the channel for the packets that are sent from now on.
func (r *Radio) Set(channel Channel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.channel = channel
}

// Sent returns the IP bytes that all hosts have sent, lost packets included.
func (r *Radio) Sent() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sent
}

// transmit sends one host's packets one after another, until its interface closes.
func (r *Radio) transmit(tun *os.File, flying chan<- flight, chance *rand.Rand) {
	defer close(flying)
	var free time.Time // when the packets so far will have left
	for {
		packet := make([]byte, mtu)
		size, err := tun.Read(packet)
		if err != nil {
			return
		}
		to := r.tuns[netip.AddrFrom4([4]byte(packet[16:20]))]
		if isIPv4 := packet[0]>>4 == 4; !isIPv4 || to == nil {
			continue
		}
		queued := max(time.Until(free), 0)
		channel, fits := r.enqueue(size, queued)
		if !fits {
			continue
		}
		free = time.Now().Add(queued + channel.airtime(size))
		if chance.Float64() >= channel.Loss {
			flying <- flight{packet[:size], to, free.Add(channel.Delay)}
		}
	}
}

// enqueue counts a packet as sent if it fits behind what is queued.
func (r *Radio) enqueue(size int, queued time.Duration) (channel Channel, fits bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fits = queued <= max(r.channel.airtime(queuePackets*mtu), minQueue)
	if fits {
		r.sent += int64(size)
	}
	return r.channel, fits
}

func (c Channel) airtime(bytes int) time.Duration {
	return time.Duration(float64(8*bytes) / c.Kbit * float64(time.Millisecond))
}

// land delivers each packet at its time. After ctx has ended it only discards them.
func land(ctx context.Context, flying <-chan flight) {
	for f := range flying {
		select {
		case <-time.After(time.Until(f.arrives)):
			_, _ = f.to.Write(f.packet) // a failure is one more lost packet
		case <-ctx.Done():
		}
	}
}

// openTUN makes an interface in a namespace. It works on a thread of its own,
// which the runtime discards because it is never unlocked.
func openTUN(namespace, name string) (tun *os.File, err error) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		err = enter(namespace)
		if err == nil {
			tun, err = makeTUN(name)
		}
	})
	done.Wait()
	return tun, err
}

func enter(namespace string) error {
	file, err := os.Open("/run/netns/" + namespace)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return unix.Setns(int(file.Fd()), unix.CLONE_NEWNET)
}

func makeTUN(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
