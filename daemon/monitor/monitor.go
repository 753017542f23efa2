// Package monitor tells a device's own tools how its node is: Prometheus, a health
// probe and systemd. It never asks the node anything. It only repeats what the
// daemon's loop last told it, so a loop that hangs shows in the probe and to systemd.
package monitor

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
	"patchwork/manifest"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// staleAfter is how long the loop may be silent before the node counts as unhealthy.
// A shorter time would notice a hang sooner, and blame a device that is only busy.
const staleAfter = 15 * time.Second

// Monitor is safe for concurrent use. Its zero value is ready.
type Monitor struct {
	last atomic.Pointer[observation]
}

type observation struct {
	wire.Status
	manifest *manifest.Manifest
	answer   []prediction.Row
	at       time.Time
}

// Observe takes the node's status and latest answer, and feeds systemd's watchdog. The
// first call also tells systemd that the service is ready.
func (m *Monitor) Observe(status wire.Status, inForce *manifest.Manifest, answer []prediction.Row) {
	state := systemd.SdNotifyWatchdog
	previous := m.last.Swap(&observation{Status: status, manifest: inForce, answer: answer, at: time.Now()})
	if previous == nil {
		state = systemd.SdNotifyReady
	}
	_, _ = systemd.SdNotify(false, state) // without systemd it does nothing; with it, a failure is a missed beat
}

// Handler serves /metrics and /health.
func (m *Monitor) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(m.collect),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /health", m.health)
	return mux
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) {
	var faults []string
	last := m.last.Load()
	if last == nil || time.Since(last.at) > staleAfter {
		faults = []string{"the node is starting, or has stalled"}
	} else {
		for _, warning := range last.Report.Health.Warnings {
			faults = append(faults, warning.Code+": "+warning.Cause)
		}
	}
	if len(faults) > 0 {
		http.Error(w, strings.Join(faults, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
