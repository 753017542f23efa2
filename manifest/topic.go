package manifest

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// mqttPorts are the usual ports of a broker, by scheme.
var mqttPorts = map[string]string{"mqtt": "1883", "mqtts": "8883"}

// A Topic is a parsed MQTT address.
type Topic struct {
	// Broker is a URL with a scheme, a host and a port, in lower case.
	Broker string
	// Filter is the topic itself, which may have wildcards.
	Filter string
}

// ParseTopic reads an address such as mqtt://localhost/sensors/+.
func ParseTopic(address string) (Topic, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, filter, _ := strings.Cut(rest, "/")
	if strings.Contains(host, "@") {
		return Topic{}, errors.New("every member can read the manifest, so keep the broker's login out of it: " +
			"set PATCHWORK_MQTT_USER and PATCHWORK_MQTT_PASSWORD on the device")
	}
	port, known := mqttPorts[scheme]
	if _, _, err := net.SplitHostPort(host); err != nil {
		host += ":" + port
	}
	if !known || filter == "" || !validHostPort(host) {
		return Topic{}, fmt.Errorf("%q is not an MQTT topic: write it as in mqtt://localhost/sensors/hall", address)
	}
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		allowed := level == "+" || (level == "#" && i == len(levels)-1)
		if strings.ContainsAny(level, "+#") && !allowed {
			return Topic{}, fmt.Errorf("%q has a misplaced wildcard: + is one whole level, and # all the last", address)
		}
	}
	return Topic{Broker: scheme + "://" + strings.ToLower(host), Filter: filter}, nil
}

// Wild reports whether the filter has a wildcard.
func (t Topic) Wild() bool { return strings.ContainsAny(t.Filter, "+#") }

// Covers reports whether a subscription to the filter brings the messages of a
// topic. Exact says that it does so with no level matched by a wildcard.
func (t Topic) Covers(topic string) (covered, exact bool) {
	filter := strings.TrimPrefix(t.Filter, "$queue/")
	if shared, ok := strings.CutPrefix(filter, "$share/"); ok {
		_, filter, _ = strings.Cut(shared, "/")
	}
	if strings.TrimSuffix(filter, "/#") == topic {
		return true, true
	}
	wanted, levels := strings.Split(filter, "/"), strings.Split(topic, "/")
	for i, level := range wanted {
		if level == "#" {
			return true, false
		}
		if i == len(levels) || (level != "+" && level != levels[i]) {
			return false, false
		}
	}
	return len(wanted) == len(levels), false
}
