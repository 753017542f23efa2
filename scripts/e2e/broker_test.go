//go:build unix && broker

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"patchwork/sink/report"
)

// broker is a mosquitto on loopback, and a client that hears the mesh's answers.
type broker struct {
	t       testing.TB
	address string
	// more is further lines for its configuration.
	more    string
	process *exec.Cmd
	client  mqtt.Client

	mu      sync.Mutex
	answers []report.Answer
}

func (b *broker) start() {
	host, port, _ := net.SplitHostPort(b.address)
	const settings = "per_listener_settings true\nset_tcp_nodelay true\nlistener %s %s\nallow_anonymous true\n%s"
	b.process = exec.Command("mosquitto", "-c", textFile(b.t, fmt.Sprintf(settings, port, host, b.more)))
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
		"in/hall":     fmt.Sprintf(`{"temp": %d, "light": %d}`, level, 3*level),
		"in/desk":     fmt.Sprint("sound=", level),
		"in/vent/co2": fmt.Sprint(400 + level),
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
	m := newMesh(t, "--node", "hall=temp,light", "--node", "desk=sound", "--node", "vent=co2",
		"--classes", "empty,busy", "--topology", "complete", "--window", window.String(),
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
				slot := slices.IndexFunc(before, func(n report.Node) bool { return n.Name == node.Name })
				return node.Readings < before[slot].Readings+30
			})
		})
		return fmt.Sprintf("%d,%d,%s\n", from.UnixMilli(), time.Now().UnixMilli(), label)
	}
	labels := "from,to,label\n" + record(false, "empty")
	b.stop()
	await(t, "all miss the broker", func() bool {
		return m.count(func(node report.Node) bool { return len(node.Warnings) > 0 }) == 3
	})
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

func TestABrokerWithTLSAndALogin(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // its certificate is for 127.0.0.1, and its own authority
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	pemFile := func(kind string, der []byte) string {
		return textFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	certificate, passwords := pemFile("CERTIFICATE", lender.Certificate().Raw), textFile(t, "")
	output, err := exec.Command("mosquitto_passwd", "-b", passwords, "sensor", "open sesame").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	secure := freeAddress(t)
	_, port, _ := net.SplitHostPort(secure)
	// Started as root, mosquitto would become a user that cannot read these files.
	more := fmt.Sprintf("user root\nlistener %s 127.0.0.1\ncertfile %s\nkeyfile %s\npassword_file %s\n",
		port, certificate, pemFile("PRIVATE KEY", key), passwords)
	b := &broker{t: t, address: freeAddress(t), more: more}
	b.start()
	defer b.stop()

	m := newMesh(t, "--node", "hall=temp,light", "--node", "desk=sound", "--node", "vent=co2", "--task", "value",
		"--input", "mqtts://"+secure+"/in/{node}/#")
	const user, password = "PATCHWORK_MQTT_USER=sensor", "PATCHWORK_MQTT_PASSWORD=open sesame"
	trust := "SSL_CERT_FILE=" + certificate
	for slot, environment := range [][]string{
		{"env", trust, user, password}, {"env", trust, user, password + "!"}, {"env", user, password},
	} {
		m.launch(slot, append(environment, filepath.Join(bin, "patchworkd"), m.folder().KitDir(slot))...)
	}
	m.start().dated()
	await(t, "hall has readings", func() bool {
		b.sense(true, 0)
		return m.status()[0].Readings > 0
	})
	for slot, want := range map[int]string{1: "not Authorized", 2: "set SSL_CERT_FILE"} {
		await(t, "a warning says "+want, func() bool {
			return strings.Contains(fmt.Sprint(m.status()[slot].Warnings), want)
		})
		if node := m.status()[slot]; node.Readings > 0 || strings.Contains(fmt.Sprint(node.Warnings), "sesame") {
			t.Errorf("%s has %d readings, and warns %v", node.Name, node.Readings, node.Warnings)
		}
	}
}
