// Package broker makes one connection to an MQTT broker. It decides which login a
// broker may be sent, finds hosts under .local, and keeps a huge message from being
// read into memory.
//
// It never reconnects by itself, and does not look into messages.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const (
	// timeout bounds a connection's setup and each write. A longer one would suit a
	// slower link, and delay the report of a broker that is away.
	timeout = 10 * time.Second
	// goodbyeMS is how long a closing connection may take to send what it has left.
	goodbyeMS = 100

	atLeastOnce = 1
	// refused is what a broker grants a subscription that it does not allow.
	refused = 0x80
)

// A Message is one that the broker delivered.
type Message struct {
	Topic    string
	Payload  []byte
	Retained bool
}

// Options describe a connection.
type Options struct {
	// URL is the broker's scheme, host and port.
	URL      string
	ClientID string
	Login    Login
	// Persistent asks the broker to keep messages for the client while it is away.
	Persistent bool
	// MaxPayload is the longest payload of use. A longer one may be cut short, but
	// always stays longer than this.
	MaxPayload int
	// Receive is given each message in order, and reports whether it took it. Only
	// then is the message acknowledged. While it blocks, nothing more is read.
	Receive func(Message) bool
}

// A Conn is an open connection.
type Conn struct {
	// Resumed says that the broker had kept the client's session, and so perhaps messages.
	Resumed bool

	client mqtt.Client
	// alive ends when the connection does, with the cause.
	alive context.Context
	end   context.CancelCauseFunc
}

// Connect opens a connection, which lasts until it is lost or closed, or ctx ends.
func Connect(ctx context.Context, o Options) (*Conn, error) {
	c := new(Conn)
	c.alive, c.end = context.WithCancelCause(ctx)
	options := mqtt.NewClientOptions().AddBroker(o.URL).SetClientID(o.ClientID)
	options.SetUsername(o.Login.User).SetPassword(o.Login.Password)
	options.SetCleanSession(!o.Persistent).SetAutoReconnect(false).SetAutoAckDisabled(true)
	options.SetConnectTimeout(timeout).SetWriteTimeout(timeout)
	options.SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.end(err) })
	options.SetCustomOpenConnectionFn(func(address *url.URL, _ mqtt.ClientOptions) (net.Conn, error) {
		conn, err := dial(c.alive, address)
		if err != nil {
			return nil, err
		}
		return capPackets(conn, o.MaxPayload), nil
	})
	// A resumed session delivers before anything is subscribed to, so no handler is tied to a topic.
	options.SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) {
		if o.Receive != nil && o.Receive(Message{Topic: m.Topic(), Payload: m.Payload(), Retained: m.Retained()}) {
			m.Ack()
		}
	})
	c.client = mqtt.NewClient(options)
	token := c.client.Connect()
	if err := c.await(token); err != nil {
		c.Close()
		return nil, explain(err, o)
	}
	c.Resumed = token.(*mqtt.ConnectToken).SessionPresent()
	return c, nil
}

func explain(err error, o Options) error {
	advice := "check the broker, and " + userVariable + " and " + passwordVariable + " if it needs a login"
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		advice = "check the host's name and this device's date, and for a private authority set SSL_CERT_FILE"
	case o.Login.Withheld:
		advice = "check the broker; no login here is meant for it, so if it needs one, name it in " + brokerVariable
	}
	return fmt.Errorf("no connection to %s: %w: %s", o.URL, err, advice)
}

func (c *Conn) await(token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.alive.Done():
		return c.Err()
	}
}

// Done is closed when the connection has ended, and Err then says why.
func (c *Conn) Done() <-chan struct{} { return c.alive.Done() }

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error { return context.Cause(c.alive) }

// Subscribe asks for the messages of a filter, and reports whether the broker agreed.
func (c *Conn) Subscribe(filter string) (granted bool, err error) {
	token := c.client.Subscribe(filter, atLeastOnce, nil)
	if err := c.await(token); err != nil {
		return false, err
	}
	// The result's key is not the filter for a shared subscription, but it has only one.
	codes := slices.Collect(maps.Values(token.(*mqtt.SubscribeToken).Result()))
	return !slices.Contains(codes, refused), nil
}

// Unsubscribe ends a subscription that a resumed session may still have.
func (c *Conn) Unsubscribe(filter string) error { return c.await(c.client.Unsubscribe(filter)) }

// Publish returns once the broker has acknowledged the message.
func (c *Conn) Publish(topic string, payload []byte) error {
	return c.await(c.client.Publish(topic, atLeastOnce, false, payload))
}

// Close ends the connection.
func (c *Conn) Close() {
	c.end(net.ErrClosed)
	c.client.Disconnect(goodbyeMS)
}
