package input

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"patchwork/daemon/live/input/broker"
)

const (
	// discoveryVariable holds Home Assistant's discovery prefix if that is not its default, or "off".
	discoveryVariable = "PATCHWORK_MQTT_DISCOVERY"
	// An answer expires after expiryWindows with no other, and no sooner than minExpiry. Less would
	// show sooner that every sensor is dead, and would take a pause for that.
	expiryWindows = 10
	minExpiry     = time.Minute
)

// entity describes a topic of answers to Home Assistant, as the configuration of an MQTT sensor.
type entity struct {
	Name              string `json:"name"`
	UniqueID          string `json:"unique_id"`
	StateTopic        string `json:"state_topic"`
	ValueTemplate     string `json:"value_template"`
	StateClass        string `json:"state_class,omitempty"`
	AttributesTopic   string `json:"json_attributes_topic"`
	AvailabilityTopic string `json:"availability_topic"`
	ExpireAfter       int    `json:"expire_after,omitempty"`
	Device            device `json:"device"`
}

type device struct {
	Identifiers []string `json:"identifiers"`
	Name        string   `json:"name"`
}

// discovery returns the message from which Home Assistant makes a sensor of an answer's topic. Every
// node makes the same one, so the sensor lasts whoever publishes.
func (p *publisher) discovery(h heading, topic string) (message broker.Message, wanted bool) {
	c, prefix := p.config, cmp.Or(os.Getenv(discoveryVariable), "homeassistant")
	// An id may have only letters, digits, hyphens and underscores, which a topic need not keep to.
	digest := sha256.Sum256([]byte(topic))
	id := fmt.Sprintf("patchwork_%s_%x", c.Mesh, digest[:4])
	e := entity{
		Name: cmp.Or(h.Column, c.Scene.Target.Name), UniqueID: id, StateTopic: topic, AttributesTopic: topic,
		ValueTemplate: "{{ value_json.label }}", AvailabilityTopic: p.availability(),
		Device: device{Identifiers: []string{"patchwork_" + c.Mesh}, Name: "Patchwork " + c.Mesh},
	}
	if h.Ahead > 0 {
		e.Name += fmt.Sprint(" in ", time.Duration(h.Ahead*float64(time.Second)))
	}
	if c.Scene.Target.Task().Numeric() {
		e.ValueTemplate, e.StateClass = "{{ value_json.value }}", "measurement"
	}
	if !c.Once {
		e.ExpireAfter = int(max(minExpiry, expiryWindows*c.Window+c.Hold).Seconds())
	}
	payload, err := json.Marshal(e)
	return broker.Message{Topic: prefix + "/sensor/" + id + "/config", Payload: payload}, err == nil && prefix != "off"
}
