package broker

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"patchwork/manifest"
)

// Logins come from the device's environment, never from the manifest. These three
// variables make one. Each further login has the same three with a suffix of its own.
const (
	brokerVariable   = "PATCHWORK_MQTT_BROKER"
	userVariable     = "PATCHWORK_MQTT_USER"
	passwordVariable = "PATCHWORK_MQTT_PASSWORD"
)

// A Login is what one broker is sent.
type Login struct {
	User, Password string
	// Withheld says that the environment has a login, which is not for this broker.
	Withheld bool
}

// Logins are those of one node, by the URL of their broker.
type Logins struct {
	byURL map[string]Login
	// NeedsTLS says that the login which names no broker is meant for TLS.
	NeedsTLS bool
	// exist says that the environment has some login.
	exist bool
}

// ReadLogins deals the environment's logins to a node's brokers, which are listed
// with those of its readings first. No login goes to more than one broker.
//
// A login that names its broker goes to that scheme, host and port alone. One that
// names none goes to the first broker with TLS. If there is none it goes to the first
// of all, unless needsTLS says that it has been meant for TLS before.
func ReadLogins(brokers []string, needsTLS bool) (*Logins, error) {
	logins := &Logins{byURL: map[string]Login{}, NeedsTLS: needsTLS}
	var fault error
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		suffix, namesBroker := strings.CutPrefix(name, brokerVariable)
		if !namesBroker || value == "" {
			continue
		}
		topic, err := manifest.ParseTopic(strings.TrimSuffix(value, "/") + "/#")
		if err != nil {
			fault = fmt.Errorf("%s is no broker: write it as in mqtts://broker.example.org:8883", name)
			continue
		}
		logins.byURL[topic.Broker] = Login{
			User: os.Getenv(userVariable + suffix), Password: os.Getenv(passwordVariable + suffix),
		}
	}
	unnamed := Login{User: os.Getenv(userVariable), Password: os.Getenv(passwordVariable)}
	logins.exist = len(logins.byURL) > 0 || unnamed != Login{}
	if os.Getenv(brokerVariable) == "" && unnamed != (Login{}) {
		logins.dealUnnamed(unnamed, brokers)
	}
	return logins, fault
}

func (l *Logins) dealUnnamed(login Login, brokers []string) {
	candidates := slices.DeleteFunc(slices.Clone(brokers), l.has)
	l.NeedsTLS = l.NeedsTLS || slices.ContainsFunc(candidates, encrypted)
	first := slices.IndexFunc(candidates, func(url string) bool { return encrypted(url) == l.NeedsTLS })
	if first >= 0 {
		l.byURL[candidates[first]] = login
	}
}

func (l *Logins) has(url string) bool {
	_, ok := l.byURL[url]
	return ok
}

// For returns the login of a broker.
func (l *Logins) For(url string) Login {
	if l.has(url) {
		return l.byURL[url]
	}
	return Login{Withheld: l.exist}
}

// IsSecret reports whether an entry of the environment holds a broker's password.
func IsSecret(variable string) bool { return strings.HasPrefix(variable, passwordVariable) }
