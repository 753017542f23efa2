package monitor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"patchwork/gossip/wire"
	"patchwork/internal/prediction"
)

// series writes metrics that have the same labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

// put writes a gauge, or a counter if the name ends in _total.
func (s series) put(name string, value float64, help string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("patchwork_"+name, help, nil, s.labels), kind, value)
}

func (m *Monitor) collect(out chan<- prometheus.Metric) {
	last := m.last.Load()
	if last == nil {
		return
	}
	series{out: out}.putNode(last.Status)
	for _, link := range last.Links {
		if link.Slot < len(last.manifest.Nodes) {
			series{out, prometheus.Labels{"neighbour": last.manifest.Nodes[link.Slot].Name}}.putLink(link)
		}
	}
	for _, row := range last.answer {
		labels := prometheus.Labels{"target": cmp.Or(row.Column, last.manifest.Scene.Target.Name)}
		if row.Ahead != nil {
			labels["ahead_seconds"] = strconv.FormatFloat(*row.Ahead, 'f', -1, 64)
		}
		series{out, labels}.putAnswer(row)
	}
	var codes []string
	for _, warning := range last.Report.Health.Warnings {
		if !slices.Contains(codes, warning.Code) {
			codes = append(codes, warning.Code)
			warned := series{out, prometheus.Labels{"code": warning.Code}}
			warned.put("warning", 1, "Present while the node has a warning with this code.")
		}
	}
}

func (s series) putNode(status wire.Status) {
	report, health := status.Report, status.Report.Health
	s.put("neighbours", float64(report.Links.Len()), "Neighbours that the node hears.")
	s.put("island_nodes", float64(status.Island.Len()), "Nodes that it can reach, itself included.")
	s.put("model_run", float64(report.Run), "The run that made its model, or 0 if it is not trained.")
	s.put("manifest_version", float64(health.Manifest), "The version of the manifest in force.")
	s.put("sent_bytes_total", float64(health.BytesSent), "Bytes written to other nodes and to sinks.")
	s.put("dropped_messages_total", float64(health.Dropped), "Messages that found a link's queue full.")
	s.put("store_bytes", float64(health.StoreBytes), "The size of its store.")
	s.put("readings_total", float64(health.Readings), "Live readings taken.")
	s.put("bad_readings_total", float64(health.BadReadings), "Live readings refused.")
	s.put("late_readings_total", float64(health.LateReadings), "Readings that came after their window was answered.")
	s.put("passed_over_total", float64(health.PassedOver), "Messages that were no readings for this node.")
	if age, known := health.ReadingAge(); known {
		s.put("last_reading_age_seconds", age.Seconds(), "The time since its last live reading.")
	}
	if wire.Dated(health.Time) {
		s.put("clock_offset_seconds", float64(health.ClockOffset)/1000, "The system clock's lead on the mesh's time.")
	}
}

func (s series) putAnswer(row prediction.Row) {
	s.put("answer_heard_nodes", float64(len(row.Heard)), "Nodes whose readings went into the latest answer.")
	if wire.Dated(row.Sample) {
		s.put("answer_timestamp_seconds", float64(row.Sample)/1000, "The start of the latest answer's window.")
	}
	if row.Low != nil {
		s.put("answer_low", float64(*row.Low), "The lower end of the latest answer's 90% interval.")
		s.put("answer_high", float64(*row.High), "The upper end of the latest answer's 90% interval.")
	}
	if row.Label == nil {
		s.put("answer_value", float64(*row.Value), "The latest answer.")
		return
	}
	s.put("answer_confidence", float64(*row.Confidence), "The probability of the latest answer's class.")
	s.labels["label"] = *row.Label
	s.put("answer_class", 1, "Present for the class of the latest answer.")
}

// putLink leaves out what has not been measured yet, so that it does not read as zero.
func (s series) putLink(link wire.Link) {
	s.put("link_sent_bytes_total", float64(link.Sent), "IP bytes sent to this neighbour.")
	if link.BytesADay > 0 {
		s.put("link_bytes_per_day", float64(link.BytesADay), "IP bytes a day sent to it, at the recent pace.")
	}
	if link.RoundTrip > 0 {
		s.put("link_round_trip_seconds", link.RoundTrip.Seconds(), "The link's round trip, time in queues included.")
	}
	if link.Rate > 0 {
		s.put("link_rate_bytes_per_second", float64(link.Rate), "What the link can carry.")
	}
}
