package broker

import (
	"context"
	"maps"
	"net"
	"net/url"
	"slices"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// conn3 is a connection by MQTT 3.1.1.
type conn3 struct {
	session
	client mqtt.Client
}

func connect3(s *socket, o Options) (Conn, error) {
	const version311 = 4
	options := mqtt.NewClientOptions().AddBroker(o.URL).SetProtocolVersion(version311).SetClientID(o.ClientID)
	options.SetUsername(o.Login.User).SetPassword(o.Login.Password)
	options.SetCleanSession(!o.Persistent).SetAutoReconnect(false)
	if o.Will != nil {
		options.SetBinaryWill(o.Will.Topic, o.Will.Payload, atLeastOnce, true)
	}
	options.SetConnectTimeout(timeout).SetWriteTimeout(timeout)
	options.SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return s, nil })
	// A resumed session delivers before anything is subscribed to, so no handler is tied to a topic.
	options.SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) {
		s.deliver(Message{Topic: m.Topic(), Payload: m.Payload(), Retained: m.Retained()})
	})
	c := &conn3{session: session{socket: s}, client: mqtt.NewClient(options)}
	// The library closes the socket on a refusal, and only then says why. So this waits
	// for the library, and makes sure that it ends.
	stop := context.AfterFunc(s.alive, func() { _ = s.Close() })
	defer stop()
	token := c.client.Connect()
	token.Wait()
	if err := token.Error(); err != nil {
		_ = s.Close()
		return nil, err
	}
	c.resumed = token.(*mqtt.ConnectToken).SessionPresent()
	return c, nil
}

func (c *conn3) await(token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.Done():
		return c.Err()
	}
}

func (c *conn3) Subscribe(filter string) (granted bool, err error) {
	const refused = 0x80
	token := c.client.Subscribe(filter, atLeastOnce, nil)
	if err := c.await(token); err != nil {
		return false, err
	}
	// The result's key is not the filter for a shared subscription, but it has only one.
	codes := slices.Collect(maps.Values(token.(*mqtt.SubscribeToken).Result()))
	return !slices.Contains(codes, refused), nil
}

func (c *conn3) Unsubscribe(filter string) error { return c.await(c.client.Unsubscribe(filter)) }

func (c *conn3) Publish(topic string, payload []byte) error {
	return c.await(c.client.Publish(topic, atLeastOnce, true, payload))
}

func (c *conn3) Close() {
	c.client.Disconnect(uint(goodbyeTimeout.Milliseconds()))
	_ = c.socket.Close() // the library may have closed it
}
