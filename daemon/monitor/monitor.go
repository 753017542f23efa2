// Package monitor tells a device's own tools how its node is: Prometheus, a health
// probe and systemd. It only repeats what the daemon's loop last told it, so a
// loop that hangs shows in all three.
package monitor

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"patchwork/gossip/wire"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// staleAfter is how long the loop may be silent before the node counts as unhealthy.
const staleAfter = 15 * time.Second

// Monitor is safe for concurrent use. Its zero value is ready.
type Monitor struct {
	last atomic.Pointer[observation]
}

type observation struct {
	wire.Status
	at time.Time
}

// Observe takes the node's status, and feeds systemd's watchdog. The first call
// also tells systemd that the service is ready.
func (m *Monitor) Observe(status wire.Status) {
	state := systemd.SdNotifyWatchdog
	if m.last.Swap(&observation{status, time.Now()}) == nil {
		state = systemd.SdNotifyReady
	}
	_, _ = systemd.SdNotify(false, state) // without systemd it does nothing; with it, a failure is a missed beat
}

// Handler serves /metrics and /health.
func (m *Monitor) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(m.collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /health", m.health)
	return mux
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) {
	var faults []string
	if last := m.last.Load(); last == nil || time.Since(last.at) > staleAfter {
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

func (m *Monitor) collect(out chan<- prometheus.Metric) {
	last := m.last.Load()
	if last == nil {
		return
	}
	put := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("patchwork_"+name, help, nil, labels), kind, value)
	}
	report, health := last.Report, last.Report.Health
	put("neighbours", "Neighbours that the node hears.", float64(report.Links.Len()), nil)
	put("island_nodes", "Nodes that it is in touch with, itself included.", float64(last.Island.Len()), nil)
	put("model_run", "The run that made its model, or 0 if it is not trained.", float64(report.Run), nil)
	put("manifest_version", "The version of the manifest in force.", float64(health.Manifest), nil)
	put("sent_bytes_total", "Bytes written to other nodes and to sinks.", float64(health.BytesSent), nil)
	put("dropped_messages_total", "Messages that found a link's queue full.", float64(health.Dropped), nil)
	put("store_bytes", "The size of its store.", float64(health.StoreBytes), nil)
	put("readings_total", "Live readings taken.", float64(health.Readings), nil)
	put("bad_readings_total", "Live readings refused.", float64(health.BadReadings), nil)
	put("passed_over_total", "Messages that were no readings for this node.", float64(health.PassedOver), nil)
	if age, known := health.ReadingAge(); known {
		put("last_reading_age_seconds", "The time since its last live reading.", age.Seconds(), nil)
	}
	if wire.Dated(health.Time) {
		put("clock_offset_seconds", "How far the system clock is ahead of the mesh's time.", float64(health.ClockOffset)/1000, nil)
	}
	warned := map[string]bool{}
	for _, warning := range health.Warnings {
		if !warned[warning.Code] {
			warned[warning.Code] = true
			put("warning", "Present while the node has a warning with this code.", 1, prometheus.Labels{"code": warning.Code})
		}
	}
}
