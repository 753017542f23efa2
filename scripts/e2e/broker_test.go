//go:build unix && broker

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"patchwork/sink/report"
)

// broker is a mosquitto on loopback, and a client that hears the mesh's answers.
type broker struct {
	t       *testing.T
	address string
	process *exec.Cmd
	client  mqtt.Client

	mu      sync.Mutex
	answers []report.Answer
}

func (b *broker) start() {
	host, port, _ := net.SplitHostPort(b.address)
	b.process = exec.Command("mosquitto", "-c", textFile(b.t, fmt.Sprintf("listener %s %s\nallow_anonymous true\nset_tcp_nodelay true\n", port, host)))
	if err := b.process.Start(); err != nil {
		b.t.Fatal(err)
	}
	await(b.t, "the broker listens", func() bool {
		b.client = mqtt.NewClient(mqtt.NewClientOptions().AddBroker(b.address).SetAutoReconnect(false))
		token := b.client.Connect()
		return token.Wait() && token.Error() == nil
	})
	b.client.Subscribe("answers", 1, func(_ mqtt.Client, message mqtt.Message) {
		var answer report.Answer
		if err := json.Unmarshal(message.Payload(), &answer); err != nil {
			b.t.Error(err)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.answers = append(b.answers, answer)
	}).Wait()
}

func (b *broker) stop() {
	b.client.Disconnect(0)
	_ = b.process.Process.Kill()
	_ = b.process.Wait()
}

// sense publishes one reading for each node, each in another form.
func (b *broker) sense(busy bool, noise int) {
	level := noise % 10
	if busy {
		level += 100
	}
	for topic, payload := range map[string]string{
		"in/hall": fmt.Sprintf(`{"temp": %d, "light": %d}`, level, 3*level), "in/desk": fmt.Sprint("sound=", level), "in/vent/co2": fmt.Sprint(400 + level),
	} {
		b.client.Publish(topic, 1, false, payload).Wait()
	}
}

func (b *broker) heard(since time.Time, label string, nodes int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.answers, func(a report.Answer) bool {
		return a.Sample >= since.UnixMilli() && *a.Label == label && len(a.Heard) == nodes && a.Time != ""
	})
}

func TestFromNoDataThroughMQTTAndLateLabelsToRightAnswers(t *testing.T) {
	const window = 200 * time.Millisecond
	b := &broker{t: t, address: freeAddress(t)}
	b.start()
	defer b.stop()
	m := newMesh(t, "--node", "hall=temp,light", "--node", "desk=sound", "--node", "vent=co2", "--classes", "empty,busy", "--topology", "complete", "--window", window.String(),
		"--input", "mqtt://"+b.address+"/in/{node}/#", "--publish", "vent=mqtt://"+b.address+"/answers").start().dated()

	// record lasts until every node has had enough readings, and returns its label.
	record := func(busy bool, label string) string {
		time.Sleep(2 * window) // no window sees both scenes
		from, before := time.Now(), m.status()
		await(t, "all have readings", func() bool {
			for noise := range 10 {
				b.sense(busy, noise)
				time.Sleep(window / 2)
			}
			return !slices.ContainsFunc(m.status(), func(node report.Node) bool {
				return node.Readings < before[slices.IndexFunc(before, func(n report.Node) bool { return n.Name == node.Name })].Readings+30
			})
		})
		return fmt.Sprintf("%d,%d,%s\n", from.UnixMilli(), time.Now().UnixMilli(), label)
	}
	labels := "from,to,label\n" + record(false, "empty")
	b.stop()
	await(t, "all miss the broker", func() bool { return m.count(func(node report.Node) bool { return len(node.Warnings) > 0 }) == 3 })
	b.start()
	run(t, "sink", "label", m.dir, textFile(t, labels+record(true, "busy")))
	m.train("--effort", "1")

	expect := func(busy bool, label string, nodes int) {
		since, noise := time.Now().Add(window), 0
		await(t, fmt.Sprint(nodes, " nodes publish ", label), func() bool {
			noise++
			b.sense(busy, noise)
			return b.heard(since, label, nodes)
		})
		for _, answer := range m.collect() {
			if answer.Sample > since.Add(window).UnixMilli() && *answer.Label != label {
				t.Errorf("the sink says %s at %s, want %s", *answer.Label, answer.Time, label)
			}
		}
	}
	expect(false, "empty", 3)
	expect(true, "busy", 3)
	m.kill(0)
	expect(false, "empty", 2)
}
