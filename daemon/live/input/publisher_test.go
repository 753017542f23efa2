package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"patchwork/manifest"
	"patchwork/topology"
)

// outlet returns the topic "answers" of the script's broker, which the node hall owns.
func (s *script) outlet() Outlet {
	topic, _ := manifest.ParseTopic(s.topic("answers"))
	return Outlet{Topic: topic, Owners: []string{"hall"}, Slots: topology.SetOf(0)}
}

// grantOutlet grants the subscriptions to the availability and to the answers.
func (s *script) grantOutlet() {
	s.grant(1)
	s.grant(1)
}

func (s *script) acknowledge(p *packets.PublishPacket) {
	ack := packets.NewControlPacket(packets.Puback).(*packets.PubackPacket)
	ack.MessageID = p.MessageID
	s.send(ack)
}

// expectAnswer returns the next message on the answers' topic, and acknowledges those on others.
func (s *script) expectAnswer(want string) *packets.PublishPacket {
	s.t.Helper()
	got := next[*packets.PublishPacket](s)
	for ; got.TopicName != "answers"; got = next[*packets.PublishPacket](s) {
		s.acknowledge(got)
	}
	if string(got.Payload) != want || !got.Retain {
		s.t.Fatalf("the broker got %v, want %s retained", got, want)
	}
	return got
}

func answerOf(node string, second int) string {
	return fmt.Sprintf(`{"sample":%d,"node":%q}`, 1_780_000_000_000+1000*int64(second), node)
}

func TestAnAnswerIsSentUntilTheBrokerHasIt(t *testing.T) {
	s := newScript(t)
	config := Config{
		Input: manifest.Input{Publish: s.topic("answers")}, Outlet: s.outlet(), View: hall, StateDir: t.TempDir(),
	}
	r := newRig(t, config)
	r.Announce([]byte("first"))
	r.Announce([]byte("second"))
	for range maxFruitless {
		if connect := s.accept(false); connect.WillTopic != "answers/availability" || !connect.WillRetain {
			t.Errorf("the node connects with %v, and no retained will", connect)
		}
		s.grantOutlet()
		s.expectAnswer("first")
		_ = s.conn.Close()
	}

	// The broker may have hung up over the other topics, so now nothing precedes the answer.
	s.accept(false)
	first := next[*packets.PublishPacket](s)
	if string(first.Payload) != "first" {
		t.Fatalf("the broker got %v", first)
	}
	s.acknowledge(first)
	s.expectAnswer("second")
	r.stop()

	newRig(t, config)
	s.accept(false)
	s.grantOutlet()
	s.expectAnswer("second")
}

func TestAStandbyPublishesWhatTheOwnerDidNotAndKeepsItsLogin(t *testing.T) {
	t.Setenv("PATCHWORK_MQTT_USER", "meant for another broker")
	s := newScript(t)
	r := newRig(t, Config{Node: "desk", Standbys: []Outlet{s.outlet()}, View: hall})
	r.SetIsland(topology.SetOf(0, 1))
	for second := range 3 {
		r.Announce([]byte(answerOf("desk", second)))
	}
	if waiting := r.standbys[0].outbox.waiting.Load(); waiting > 0 {
		t.Errorf("%d answers wait for the broker while their owner lives", waiting)
	}
	r.SetIsland(topology.SetOf(1))
	if connect := s.accept(false); connect.UsernameFlag {
		t.Errorf("the standby gave the login %q", connect.Username)
	}
	s.grantOutlet()
	last := publication(1, "answers", answerOf("hall", 1))
	last.Retain = true
	s.send(last)
	s.acknowledge(s.expectAnswer(answerOf("desk", 2)))

	// The owner is back at the broker, though not on the island.
	s.send(publication(2, "answers", answerOf("hall", 3)))
	next[*packets.PubackPacket](s)
	r.Announce([]byte(answerOf("desk", 3)))
	r.Announce([]byte(answerOf("desk", 4)))
	s.acknowledge(s.expectAnswer(answerOf("desk", 4)))
}

func TestEachColumnHasATopicAndAStandbySpeaksOnlyForTheOwners(t *testing.T) {
	s := newScript(t)
	r := newRig(t, Config{Node: "desk", Standbys: []Outlet{s.outlet()}, View: hall})
	r.SetIsland(topology.SetOf(1))
	r.Announce([]byte(`{"column":"desk:noise","ahead":0}`), 1)
	r.Announce([]byte(`{"column":"hall:km/h #1","ahead":600}`), 0)
	s.accept(false)
	s.grantOutlet()
	const topic = "answers/hall:km%2Fh %231/600"
	for _, want := range []string{`in 10m0s","unique_id"`, "answers/availability", topic} {
		got := next[*packets.PublishPacket](s)
		if got.TopicName != want && !strings.Contains(string(got.Payload), want) {
			t.Fatalf("the broker got %v, want %s", got, want)
		}
		s.acknowledge(got)
	}
}

func TestNoNodeStandsByAtAnotherDevicesLoopbackOrWhereItPublishes(t *testing.T) {
	var m manifest.Manifest
	for i, publish := range []string{"mqtt://localhost/a", "mqtt://192.0.2.9/b", "mqtt://192.0.2.9/c", ""} {
		m.Nodes = append(m.Nodes, manifest.Node{
			Name: fmt.Sprint(i), Addrs: []string{fmt.Sprintf("192.0.2.%d:21000", i+1)},
			Input: manifest.Input{Publish: publish},
		})
	}
	for slot, want := range []string{"a: b c", "b:", "c:", ": b c"} {
		own, others := outletsOf(&m, slot)
		got := []string{own.Filter + ":"}
		for _, outlet := range others {
			got = append(got, outlet.Filter)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("node %d has the outlets %q, want %q", slot, got, want)
		}
	}
}
