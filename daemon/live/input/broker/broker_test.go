package broker

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

func TestNoLoginGoesToTwoBrokersOrInClearByAccident(t *testing.T) {
	const plain, other, secure, downgraded = "mqtt://a:1883", "mqtt://b:1883", "mqtts://c:8883", "mqtt://c:8883"
	for name, c := range map[string]struct {
		brokers     []string
		environment string
		needsTLS    bool
		want        string
	}{
		"the only broker":        {brokers: []string{plain}, want: "main"},
		"the first broker":       {brokers: []string{plain, other}, want: "main -"},
		"the one with TLS":       {brokers: []string{plain, secure}, want: "- main"},
		"not its plain port":     {brokers: []string{secure, downgraded}, want: "main -"},
		"not after TLS has gone": {brokers: []string{downgraded}, needsTLS: true, want: "-"},
		"the one that it names":  {brokers: []string{secure, other}, environment: "BROKER=mqtt://B", want: "- main"},
		"not another scheme":     {brokers: []string{downgraded}, environment: "BROKER=mqtts://c", want: "-"},
		"one for each": {
			brokers: []string{secure, other}, environment: "BROKER_OUT=mqtt://b/ PASSWORD_OUT=out", want: "main out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, setting := range strings.Fields("PASSWORD=main " + c.environment) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("PATCHWORK_MQTT_"+name, value)
			}
			logins, err := ReadLogins(c.brokers, c.needsTLS)
			var got []string
			for _, url := range c.brokers {
				got = append(got, logins.For(url).Password)
				if logins.For(url).Withheld {
					got[len(got)-1] += "-"
				}
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %q and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestAHugeMessageIsCutShortAndTheNextIsWhole(t *testing.T) {
	const maxPayload = 1000
	near, far := net.Pipe()
	defer func() { _ = near.Close() }()
	go func() {
		for _, size := range []int{4 << 20, maxPayload} {
			publish := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
			publish.TopicName, publish.Qos, publish.MessageID = "hall", 1, 7
			publish.Payload = bytes.Repeat([]byte("x"), size)
			_ = publish.Write(far)
		}
	}()
	capped := newSocket(t.Context(), near, Options{MaxPayload: maxPayload})
	for _, want := range [][2]int{{maxPayload + 1, maxPayload + maxPublishHeader}, {maxPayload, maxPayload}} {
		packet, err := packets.ReadPacket(capped)
		if err != nil {
			t.Fatal(err)
		}
		capped.deliver(Message{})
		got := packet.(*packets.PublishPacket)
		if size := len(got.Payload); size < want[0] || size > want[1] || got.MessageID != 7 {
			t.Errorf("message %d has %d bytes, want message 7 and %d to %d", got.MessageID, size, want[0], want[1])
		}
	}
}
