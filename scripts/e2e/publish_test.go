//go:build unix && broker

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"patchwork/internal/sinktest"
	"patchwork/sink/report"
)

// retained returns, by topic, what the broker gives a client that subscribes now.
func (b *broker) retained() map[string]string {
	var mu sync.Mutex
	kept, done := map[string]string{}, make(chan struct{})
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(b.address))
	client.Connect().Wait()
	defer client.Disconnect(0)
	client.Subscribe("#", 1, func(_ mqtt.Client, m mqtt.Message) {
		mu.Lock()
		defer mu.Unlock()
		if m.Retained() {
			kept[m.Topic()] = string(m.Payload())
		} else if m.Topic() == "end" {
			close(done)
		}
	}).Wait()
	client.Publish("end", 1, false, "")
	<-done
	return kept
}

func TestPublishedAnswersOutliveTheirPublisher(t *testing.T) {
	b := &broker{t: t, address: freeAddress(t)}
	b.start()
	defer b.stop()
	m := newMesh(t, "--node", "hall=temp,light", "--node", "desk=sound", "--node", "vent=co2", "--label", "state",
		"--classes", "empty,busy", "--topology", "complete", "--window", "200ms", "--late", "1h",
		"--input", "mqtt://"+b.address+"/in/{node}/#", "--publish", "hall=mqtt://"+b.address+"/answers")
	metrics := freeAddress(t)
	m.launch(2, filepath.Join(bin, "patchworkd"), "--metrics", metrics, m.folder().KitDir(2))
	m.start().dated()
	await(t, "all subscribe", func() bool {
		b.sense(false, 0)
		return m.count(func(node report.Node) bool { return node.Readings > 0 }) == 3
	})
	first := time.Now().Unix() - 200
	for i := range int64(120) {
		level := i/60*100 + i%10
		for node, values := range map[string]string{
			"hall": fmt.Sprint("temp=", level, " light=", 3*level),
			"desk": fmt.Sprint("sound=", level), "vent": fmt.Sprint("co2=", 400+level),
		} {
			b.client.Publish("in/"+node, 1, false, fmt.Sprint("time=", first+i, " ", values)).Wait()
		}
	}
	await(t, "all have the readings", func() bool {
		return m.count(func(node report.Node) bool { return node.Readings > 120 }) == 3
	})
	run(t, "sink", "label", m.dir, textFile(t,
		fmt.Sprintf("from,to,label\n%d,%d,empty\n%[2]d,%[3]d,busy\n", first, first+60, first+120)))
	m.train("--effort", "1")

	// expect waits until the last few answers have come from one of the given nodes alone.
	expect := func(nodes ...string) {
		t.Helper()
		since, noise := time.Now().UnixMilli(), 0
		await(t, fmt.Sprint("one of ", nodes, " publishes"), func() bool {
			noise++
			b.sense(true, noise)
			b.mu.Lock()
			last := slices.Clone(b.answers[max(0, len(b.answers)-6):])
			b.mu.Unlock()
			alone := !slices.ContainsFunc(last, func(a report.Answer) bool { return a.Node != last[0].Node })
			return len(last) == 6 && alone && last[0].Sample > since && slices.Contains(nodes, last[0].Node) &&
				b.retained()["answers/availability"] == "online"
		})
	}
	expect("hall")
	kept := b.retained()
	var configs []map[string]any
	for topic, payload := range kept {
		if regexp.MustCompile(`^homeassistant/sensor/[\w-]+/config$`).MatchString(topic) {
			configs = append(configs, nil)
			sinktest.Must(t, json.Unmarshal([]byte(payload), &configs[len(configs)-1]))
		}
	}
	if len(kept) != 3 || len(configs) != 1 || !strings.Contains(kept["answers"], `"label":"busy"`) ||
		configs[0]["state_topic"] != "answers" || configs[0]["availability_topic"] != "answers/availability" ||
		configs[0]["value_template"] != "{{ value_json.label }}" || configs[0]["name"] != "state" {
		t.Fatalf("the broker retains %q", kept)
	}
	await(t, "the metrics have the answer", func() bool {
		_, text := fetch("GET", "http://"+metrics+"/metrics", "")
		return strings.Contains(text, `patchwork_answer_class{label="busy",target="state"} 1`)
	})

	// A frozen node keeps its socket open, as one that has lost its power seems to.
	sinktest.Must(t, m.daemons[0].Process.Signal(syscall.SIGSTOP))
	expect("desk", "vent")
	m.kill(0, 1)
	expect("vent")
	m.start(0)
	expect("hall")
	m.kill(2)
	sinktest.Must(t, m.daemons[0].Process.Signal(syscall.SIGTERM))
	await(t, "the answers are unavailable", func() bool { return b.retained()["answers/availability"] == "offline" })
	if len(b.retained()) != 3 {
		t.Errorf("after the changes of publisher, the broker retains %q", b.retained())
	}
}
