package main

import (
	"fmt"
	"time"

	"patchwork/manifest"
	"patchwork/sink/report"
)

// These are measured bytes of one link's two directions together, with TCP's
// and IP's headers and acknowledgements.
const (
	// sampleOverhead is what a live sample costs besides its latents: one packet each way.
	sampleOverhead = 2 * 167
	// idleBytesADay is the heartbeats, of about 200 bytes each way every 256 s.
	idleBytesADay = 135_000
)

// dailyTraffic estimates the bytes that a trained live mesh sends over its busiest link in
// a day. Samples cross only the links of a spanning tree, and each of those carries
// every node's latent once.
func dailyTraffic(m *manifest.Manifest) int64 {
	perSample := int64(sampleOverhead)
	for _, node := range m.Nodes {
		if !node.Blind() {
			perSample += int64(m.Method.Latent)
		}
	}
	return idleBytesADay + perSample*(24*time.Hour).Milliseconds()/m.Live.WindowMS
}

// describeTraffic says what the mesh will cost a link each day. It is empty if there is no link.
func describeTraffic(m *manifest.Manifest) string {
	switch {
	case len(m.Graph().Edges()) == 0:
		return ""
	case m.Live == nil:
		return fmt.Sprintf("An idle link carries about %s a day. Training and replays come on top.\n",
			report.Size(idleBytesADay))
	}
	daily := dailyTraffic(m)
	bitsASecond := float64(8*daily) / (24 * time.Hour).Seconds()
	return fmt.Sprintf("A link carries up to about %s a day (%.0f bit/s, both ways together), and %s if idle.\n"+
		"A longer --window costs less. Training and sinks' visits come on top.\n",
		report.Size(daily), bitsASecond, report.Size(idleBytesADay))
}
