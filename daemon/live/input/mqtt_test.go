package input

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"patchwork/daemon/live/input/broker"
	"patchwork/manifest"
)

// script is a broker of MQTT 3.1.1 that says only what a test tells it to.
type script struct {
	t        *testing.T
	listener net.Listener
	conn     net.Conn
}

func newScript(t *testing.T) *script {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return &script{t: t, listener: listener}
}

func (s *script) topic(filter string) string {
	return fmt.Sprint("mqtt://", s.listener.Addr(), "/", filter)
}

// take takes the next connection.
func (s *script) take() {
	s.t.Helper()
	conn, err := s.listener.Accept()
	if err != nil {
		s.t.Fatal(err)
	}
	s.conn = conn
	s.t.Cleanup(func() { _ = conn.Close() })
}

// accept refuses MQTT 5, and then accepts the client. The given packets follow at once.
func (s *script) accept(resumed bool, kept ...packets.ControlPacket) *packets.ConnectPacket {
	s.t.Helper()
	reply := packets.NewControlPacket(packets.Connack).(*packets.ConnackPacket)
	reply.ReturnCode = packets.ErrRefusedBadProtocolVersion
	s.take()
	s.send(reply)

	s.take()
	connect := next[*packets.ConnectPacket](s)
	reply.ReturnCode, reply.SessionPresent = packets.Accepted, resumed
	s.send(append([]packets.ControlPacket{reply}, kept...)...)
	return connect
}

func (s *script) send(all ...packets.ControlPacket) {
	var data bytes.Buffer
	for _, packet := range all {
		_ = packet.Write(&data)
	}
	_, _ = s.conn.Write(data.Bytes()) // a failure shows in what the test then waits for
}

// next returns the client's next packet of a type, and skips the others.
func next[P packets.ControlPacket](s *script) P {
	s.t.Helper()
	_ = s.conn.SetReadDeadline(time.Now().Add(timeout))
	for {
		packet, err := packets.ReadPacket(s.conn)
		if err != nil {
			s.t.Fatal(err)
		}
		if wanted, ok := packet.(P); ok {
			return wanted
		}
	}
}

// grant answers the next subscription with a code.
func (s *script) grant(code byte) {
	reply := packets.NewControlPacket(packets.Suback).(*packets.SubackPacket)
	reply.MessageID, reply.ReturnCodes = next[*packets.SubscribePacket](s).MessageID, []byte{code}
	s.send(reply)
}

func publication(id uint16, topic, payload string) *packets.PublishPacket {
	p := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
	p.Qos, p.MessageID, p.TopicName, p.Payload = 1, id, topic, []byte(payload)
	return p
}

func TestARefusedSharedSubscriptionIsAWarningAndTheOthersGoOn(t *testing.T) {
	s := newScript(t)
	topics := manifest.Input{MQTT: s.topic("$share/nodes/secret"), MoreMQTT: []string{s.topic("hall/#")}}
	r := newRig(t, Config{Input: topics, View: hall})
	if s.accept(false).CleanSession {
		t.Error("the node asks the broker to keep nothing")
	}
	s.grant(0x80)
	s.grant(1)
	old := publication(1, "hall/temp", "5")
	old.Retain = true
	s.send(old, publication(2, "hall/linkquality", "87"),
		publication(3, "hall/temp", "21"), publication(4, "hall", "22,on"))
	r.expect("[21 NaN NaN]", "[22 0 1]")
	r.awaitWarning("refuses the topic $share/nodes/secret")
	if got := r.health().PassedOver; got != 2 {
		t.Errorf("%d messages were passed over, want the retained one and the link's quality", got)
	}
}

func TestABurstIsAcknowledgedWhileTheDaemonIsBusyAndOutlastsAStop(t *testing.T) {
	const count = 500
	s := newScript(t)
	config := Config{Input: manifest.Input{MQTT: s.topic("hall")}, View: hall, StateDir: t.TempDir()}
	busy := config
	busy.Deliver = func(ctx context.Context, _ Reading) error {
		<-ctx.Done()
		return ctx.Err()
	}
	r := newRig(t, busy)
	s.accept(false)
	s.grant(1)
	for i := range count {
		s.send(publication(uint16(i+1), "hall", fmt.Sprint("temp=", i)))
		next[*packets.PubackPacket](s)
	}
	r.stop()

	r = newRig(t, config)
	for i := range count {
		r.expect(fmt.Sprintf("[%d NaN NaN]", i))
	}
}

func TestOfWhatABrokerKeptOnlyTheNewestWithNoTimeSpeaksForThePresent(t *testing.T) {
	r := newRig(t, Config{View: hall})
	s := &subscriber{topics: []manifest.Topic{{Filter: "hall/#"}}, inbox: r.inbox}
	waiting := newBacklog()
	for _, m := range [][2]string{
		{"hall/temp", "1"}, {"hall", "temp=2 time=1700000000"}, {"hall/motion", "on"}, {"hall/temp", "3"},
		{"hall", "temp=4 time=1700000001"},
	} {
		_ = s.receive(t.Context(), broker.Message{Topic: m[0], Payload: []byte(m[1])}, waiting)
	}
	waiting.endWhenQuiet(0)
	r.expect("[2 NaN NaN] 1700000000", "[NaN 0 1]", "[3 NaN NaN]", "[4 NaN NaN] 1700000001")
	if got := r.health().Readings; got != 1 {
		t.Errorf("%d readings were counted without being delivered, want 1", got)
	}
}

func TestAResumedSessionDeliversAtOnceAndDropsItsOldTopic(t *testing.T) {
	s := newScript(t)
	r := newRig(t, Config{Input: manifest.Input{MQTT: s.topic("old")}, View: hall})
	s.accept(false)
	s.grant(1)
	changed := r.Config
	changed.MQTT = s.topic("new")
	r.Change(changed)
	s.accept(true, publication(1, "old", "1,on"), publication(2, "new", "2,on"))
	if got := next[*packets.UnsubscribePacket](s).Topics; got[0] != "old" {
		t.Errorf("the node left %q", got)
	}
	r.expect("[2 0 1]")
}

func TestARehearsalKeepsNoSessionAndDealsLoginsAsTheDaemonWould(t *testing.T) {
	t.Setenv("PATCHWORK_MQTT_USER", "hall")
	t.Setenv("PATCHWORK_MQTT_PASSWORD", "for TLS")
	s := newScript(t)
	topics := manifest.Input{MQTT: s.topic("hall"), Publish: "mqtts://127.0.0.1:1/answers"}
	newRig(t, Config{Input: topics, View: hall, rehearsal: true})
	if connect := s.accept(false); !connect.CleanSession || connect.PasswordFlag {
		t.Errorf("the plain broker was sent %v", connect)
	}
}
