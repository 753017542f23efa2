package broker

import (
	"errors"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

const (
	// maxInFlight is how many messages a broker may send ahead of their acknowledgements.
	// They wait in the network and at the broker, and cost the client 8 bytes each.
	maxInFlight uint16 = 1<<16 - 1
	// sessionSeconds is how long a broker is asked to keep messages for a client that is
	// away. Longer would leave it holding more for nodes that are gone for good.
	sessionSeconds uint32 = 30 * 24 * 60 * 60
	// keepAliveSeconds is the idle time after which the client checks the connection.
	keepAliveSeconds = 30
)

// conn5 is a connection by MQTT 5.
type conn5 struct {
	session
	client *paho.Client
	// retains is whether the broker can retain messages.
	retains bool
}

func connect5(s *socket, o Options) (Conn, error) {
	deliver := func(received paho.PublishReceived) (bool, error) {
		p := received.Packet
		s.deliver(Message{Topic: p.Topic, Payload: p.Payload, Retained: p.Retain})
		return true, nil
	}
	client := paho.NewClient(paho.ClientConfig{
		Conn:              packets.NewThreadSafeConn(s),
		PacketTimeout:     timeout,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){deliver},
	})
	request := &paho.Connect{
		ClientID:     o.ClientID,
		CleanStart:   !o.Persistent,
		KeepAlive:    keepAliveSeconds,
		Username:     o.Login.User,
		UsernameFlag: o.Login.User != "",
		Password:     []byte(o.Login.Password),
		PasswordFlag: o.Login.Password != "",
		Properties:   &paho.ConnectProperties{ReceiveMaximum: new(maxInFlight), RequestProblemInfo: true},
	}
	if o.Persistent {
		request.Properties.SessionExpiryInterval = new(sessionSeconds)
	}
	if o.Will != nil {
		request.WillMessage = &paho.WillMessage{
			Topic: o.Will.Topic, Payload: o.Will.Payload, QoS: atLeastOnce, Retain: true,
		}
	}
	reply, err := client.Connect(s.alive, request) // it closes the socket if it fails
	if err != nil {
		return nil, err
	}
	retains := reply.Properties == nil || reply.Properties.RetainAvailable
	return &conn5{session: session{socket: s, resumed: reply.SessionPresent}, client: client, retains: retains}, nil
}

func (c *conn5) Subscribe(filter string) (granted bool, err error) {
	request := &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: atLeastOnce}}}
	reply, err := c.client.Subscribe(c.socket.alive, request)
	// A refusal is an error with a reply, or one that the broker's stated limits foretell.
	if reply != nil || errors.Is(err, paho.ErrInvalidArguments) {
		return err == nil, nil
	}
	return false, err
}

func (c *conn5) Unsubscribe(filter string) error {
	reply, err := c.client.Unsubscribe(c.socket.alive, &paho.Unsubscribe{Topics: []string{filter}})
	if reply != nil {
		return nil // a refusal leaves only messages that the caller passes over
	}
	return err
}

func (c *conn5) Publish(topic string, payload []byte) error {
	message := &paho.Publish{Topic: topic, QoS: atLeastOnce, Retain: c.retains, Payload: payload}
	_, err := c.client.Publish(c.socket.alive, message)
	return err
}

// Close ignores errors, since the connection may already be lost.
func (c *conn5) Close() {
	_ = c.socket.SetWriteDeadline(time.Now().Add(goodbyeTimeout))
	_ = c.client.Disconnect(new(paho.Disconnect))
	_ = c.socket.Close()
}
