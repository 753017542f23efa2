// Package broker makes one connection to an MQTT broker. It decides which login a
// broker may be sent, finds hosts under .local, and bounds the memory that incoming
// messages take.
//
// It never reconnects by itself, and does not look into messages.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"
)

const (
	// timeout bounds a connection's setup and each request. A longer one would suit a
	// slower link, and delay the report of a broker that is away.
	timeout = 10 * time.Second
	// goodbyeTimeout is how long a closing connection may take to send what it has left.
	goodbyeTimeout = 100 * time.Millisecond

	atLeastOnce = 1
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
	// Will, if set, is published and retained by the broker if the connection ends without a goodbye.
	// A broker that refuses it is connected to without it.
	Will *Message
	// MaxPayload is the longest payload of use. A longer one may be cut short, to a
	// length that is still beyond this.
	MaxPayload int
	// Receive is given each message in order, and nothing more is read while it runs.
	// It must take the message, which is then acknowledged, unless ctx ends first.
	Receive func(ctx context.Context, m Message) error
}

// A Conn is an open connection. It lasts until it is lost or closed, or until the
// context that it was opened with ends.
type Conn interface {
	// Resumed reports whether the broker had kept the session, and so perhaps messages.
	Resumed() bool
	// Subscribe asks for the messages of a filter, and reports whether the broker agreed.
	Subscribe(filter string) (granted bool, err error)
	// Unsubscribe ends a subscription that a resumed session may still have.
	Unsubscribe(filter string) error
	// Publish returns once the broker has acknowledged the message, which it retains if it can.
	Publish(topic string, payload []byte) error
	// Done is closed when the connection has ended, and Err then says why.
	Done() <-chan struct{}
	Err() error
	// Abort ends the connection without a goodbye. Close must still follow.
	Abort()
	Close()
}

// Connect opens a connection.
//
// It tries MQTT 5 first, and then 3.1.1, which every broker speaks.
// Under 3.1.1 a broker sends only a few messages ahead of their acknowledgements, 20 in
// Mosquitto, and drops what queues up behind them. So in a burst even a fast client
// loses some. Under 5 the client says how many it will take.
func Connect(ctx context.Context, o Options) (Conn, error) {
	var refusal error
	for _, handshake := range []func(*socket, Options) (Conn, error){connect5, connect3} {
		s, err := open(ctx, o)
		if err != nil {
			return nil, explain(err, o)
		}
		conn, err := handshake(s, o)
		if err == nil {
			return conn, nil
		}
		refusal = err
	}
	if o.Will != nil {
		o.Will = nil
		return Connect(ctx, o)
	}
	return nil, explain(refusal, o)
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
