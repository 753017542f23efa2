//go:build linux && broker

package e2e

import (
	"fmt"
	"testing"
	"time"

	"patchwork/sink/report"
)

// BenchmarkMQTT publishes a history, one reading a message, until a node has recorded it.
func BenchmarkMQTT(b *testing.B) {
	for _, count := range []int64{2000, 20_000} {
		b.Run(fmt.Sprint("readings=", count), func(b *testing.B) {
			broker := &broker{t: b, address: freeAddress(b), more: "max_queued_messages 0\n"}
			broker.start()
			defer broker.stop()
			m := newMesh(b, "--node", "one=light", "--classes", "a,b",
				"--input", "mqtt://"+broker.address+"/in", "--late", "6h").start().dated()
			publish := func(message string) { broker.client.Publish("in", 1, false, message).Wait() }
			await(b, "the node has subscribed", func() bool {
				publish("no reading")
				return m.status()[0].BadReadings > 0
			})
			first, start := time.Now().Unix()-count, time.Now()
			for i := range count {
				publish(fmt.Sprintf("time=%d light=1", first+i))
			}
			await(b, "all is taken", func() bool {
				return m.count(func(n report.Node) bool { return n.Readings == count }) == 1
			})
			rate := float64(count) / time.Since(start).Seconds()
			figures(b, "recorded", map[string]float64{"readings/s": rate, "peak-MB": m.cost().peakMB})
		})
	}
}
