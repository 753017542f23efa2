package input

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"patchwork/manifest"
)

// The broker's login comes from the device's environment, never from the manifest.
const (
	userVariable     = "PATCHWORK_MQTT_USER"
	passwordVariable = "PATCHWORK_MQTT_PASSWORD"
)

const (
	brokerPatience = 10 * time.Second
	// maxUnpublished caps the answers that wait for a broker. The oldest go first.
	maxUnpublished = 256
	atLeastOnce    = 1
	// refused is what a broker grants a subscription that it does not allow.
	refused = 0x80
)

// Announce publishes an answer, if the node has a topic for that. It never blocks,
// and only one goroutine may call it.
func (in *Inputs) Announce(answer []byte) {
	for in.answers != nil {
		select {
		case in.answers <- answer:
			return
		default:
		}
		select {
		case <-in.answers:
		default:
		}
	}
}

// session calls use with a connection, and a context that ends when that is lost.
// Reconnecting is left to keep, so that all sources retry and report alike.
func (in *Inputs) session(ctx context.Context, address, role string, use func(ctx context.Context, client mqtt.Client, topic string) error) error {
	parsed, err := manifest.ParseTopic(address)
	broker, topic := parsed.Broker, parsed.Filter
	if err != nil {
		return err
	}
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(broker).SetClientID(in.Name + "-" + role).
		SetUsername(os.Getenv(userVariable)).SetPassword(os.Getenv(passwordVariable)).
		SetAutoReconnect(false).SetConnectTimeout(brokerPatience).SetWriteTimeout(brokerPatience).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { lose(err) }))
	defer client.Disconnect(100)
	if err = await(ctx, client.Connect()); err == nil {
		err = use(ctx, client, topic)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("no connection to %s: %w: check the host's name and this device's date, and for a private authority set SSL_CERT_FILE", broker, err)
	}
	return fmt.Errorf("no connection to %s: %w: check the broker, and %s and %s if it needs a login", broker, err, userVariable, passwordVariable)
}

func await(ctx context.Context, token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// columnHint returns the last level of a message's topic, if a wildcard matched it.
// A fixed one is more likely the node's name, which a column may share.
func columnHint(filter, topic string) string {
	if path.Base(filter) == path.Base(topic) {
		return ""
	}
	return path.Base(topic)
}

func (in *Inputs) subscribe(ctx context.Context, working func()) error {
	return in.session(ctx, in.MQTT, "in", func(ctx context.Context, client mqtt.Client, topic string) error {
		token := client.Subscribe(topic, atLeastOnce, func(_ mqtt.Client, message mqtt.Message) {
			for _, reading := range in.parseMessage(message.Payload(), columnHint(topic, message.Topic())) {
				// A retained message may be of any age, unless it says.
				if !message.Retained() || !reading.Time.IsZero() {
					_ = in.Deliver(ctx, reading) // the daemon counts it, and MQTT takes no reply
				}
			}
		})
		if err := await(ctx, token); err != nil {
			return err
		}
		if token.(*mqtt.SubscribeToken).Result()[topic] == refused {
			return errors.New("the broker refuses the topic " + topic)
		}
		working()
		<-ctx.Done()
		return context.Cause(ctx)
	})
}

func (in *Inputs) publish(ctx context.Context, working func()) error {
	return in.session(ctx, in.Publish, "out", func(ctx context.Context, client mqtt.Client, topic string) error {
		working()
		for {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case answer := <-in.answers:
				if err := await(ctx, client.Publish(topic, atLeastOnce, false, answer)); err != nil {
					return err
				}
			}
		}
	})
}
