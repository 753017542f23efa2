//go:build linux && broker

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// newBroker starts a mosquitto with its usual limits, until the test ends.
func newBroker(t *testing.T) *broker {
	b := &broker{t: t, address: freeAddress(t)}
	b.start()
	t.Cleanup(b.stop)
	return b
}

// awaitSubscription publishes a message that is no reading until the first node has seen one.
func (b *broker) awaitSubscription(m *mesh, topic string) {
	await(b.t, "the node has subscribed", func() bool {
		b.client.Publish(topic, 1, false, `{"hello": 1}`).Wait()
		return m.status()[0].PassedOver > 0
	})
}

// burst publishes lines as fast as mosquitto's own client can.
func (b *broker) burst(topic string, count int, line func(i int) string) {
	var lines strings.Builder
	for i := range count {
		lines.WriteString(line(i) + "\n")
	}
	host, port, _ := net.SplitHostPort(b.address)
	publish := exec.Command("mosquitto_pub", "-h", host, "-p", port, "-q", "1", "-t", topic, "-l")
	publish.Stdin = strings.NewReader(lines.String())
	if output, err := publish.CombinedOutput(); err != nil {
		b.t.Fatalf("%v\n%s", err, output)
	}
}

func TestMQTTLosesNothingInABurstOrWhileTheDaemonIsDown(t *testing.T) {
	const burst, kept = 5000, 300
	b := newBroker(t)
	m := newMesh(t, "--node", "hall=light", "--classes", "a,b", "--late", "6h", "--input", "mqtt://"+b.address+"/in")
	m.start().dated()
	b.awaitSubscription(m, "in")
	first := time.Now().Unix() - burst - kept
	b.burst("in", burst, func(i int) string { return fmt.Sprintf("time=%d light=1", first+int64(i)) })
	await(t, "the whole burst is taken", func() bool { return m.status()[0].Readings == burst })

	_ = m.daemons[0].Process.Signal(syscall.SIGTERM)
	_ = m.daemons[0].Wait()
	delete(m.daemons, 0)
	b.burst("in", kept, func(i int) string { return fmt.Sprintf("time=%d light=2", first+burst+int64(i)) })
	m.start()
	await(t, "all that the broker kept is taken", func() bool { return m.status()[0].Readings == kept })
}

func TestHugeMQTTMessagesStayWithinMemoryAndDoNotBlockTheRest(t *testing.T) {
	b := newBroker(t)
	topic := "mqtt://" + b.address + "/in/#"
	m := newMesh(t, "--camera", "gate", "--image", "96x64x3", "--classes", "a,b", "--input", topic)
	m.start().dated()
	b.awaitSubscription(m, "in/status")
	b.client.Publish("in/frame", 1, false, make([]byte, 100<<20)).Wait()
	await(t, "the huge message is counted", func() bool { return m.status()[0].BadReadings == 1 })
	m.expectWithinMemory("a message of 100 MB")

	fourK, twelveMegapixels, _ := heavyFrames(t)
	for range 8 {
		b.client.Publish("in/frame", 1, false, fourK).Wait()
		b.client.Publish("in/frame", 1, false, twelveMegapixels).Wait()
	}
	await(t, "all frames are taken", func() bool { return m.status()[0].Readings >= 16 })
	m.expectWithinMemory("16 frames in a burst")
}
