package manifest

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"patchwork/dataset"
)

// Wiring is the part of a Plan about live readings, as an operator types it.
// Zeros are the defaults, and the zero Wiring makes a mesh that only replays files.
type Wiring struct {
	// Each of these is [NAME=]VALUE. With no name it is for every node, and {node}
	// in a value stands for the node's name.
	Inputs, Publish, Crops []string

	Window, Hold, Late time.Duration
	RecordMB           int
	Clock              string
}

func (w Wiring) settings() *Live {
	return &Live{
		WindowMS: cmp.Or(w.Window, DefaultWindow).Milliseconds(), HoldMS: w.Hold.Milliseconds(), LateMS: cmp.Or(w.Late, DefaultLate).Milliseconds(),
		RecordMB: cmp.Or(w.RecordMB, DefaultRecordMB), Clock: cmp.Or(w.Clock, Clocks[0]),
	}
}

// Apply gives a new manifest its live settings and inputs.
func (w Wiring) Apply(m *Manifest) error {
	if len(w.Inputs) == 0 {
		if len(w.Publish)+len(w.Crops) > 0 || *w.settings() != *(Wiring{}).settings() || m.Rows.Train == 0 {
			return errors.New("the mesh has no live readings: say where they come from, as in --input 'mqtt://localhost/sensors/{node}'")
		}
		return nil
	}
	m.Live = w.settings()
	return cmp.Or(
		m.assign("--input", w.Inputs, (*Input).setSource),
		m.assign("--crop", w.Crops, (*Input).setCrop),
		m.assign("--publish", w.Publish, func(in *Input, _ int, value string) error { in.Publish = value; return nil }),
	)
}

// assign applies a flag's values. A node that is named is left out of those for all.
func (m *Manifest) assign(flag string, values []string, set func(in *Input, slot int, value string) error) error {
	byName := map[string][]string{}
	for _, value := range values {
		name, rest, named := strings.Cut(value, "=")
		if !named || strings.Contains(name, ":") {
			name, rest = "", value
		} else if _, known := m.Slot(name); !known {
			return fmt.Errorf("%s %s: no node has that name: use one of %s", flag, name, strings.Join(m.Names(m.Members()), ", "))
		}
		byName[name] = append(byName[name], rest)
	}
	for slot := range m.Nodes {
		node := &m.Nodes[slot]
		own, named := byName[node.Name]
		if !named {
			own = byName[""]
		}
		if err := node.wire(slot, flag, own, set); err != nil {
			return err
		}
	}
	return nil
}

// SetSources replaces the sources of the live readings of the node in a slot.
func (n *Node) SetSources(slot int, sources []string) error {
	n.Input = Input{Publish: n.Input.Publish, Crop: n.Input.Crop}
	return n.wire(slot, "--input", sources, (*Input).setSource)
}

// wire applies a flag's values to the node in a slot.
func (n *Node) wire(slot int, flag string, values []string, set func(in *Input, slot int, value string) error) error {
	for _, value := range values {
		if err := set(&n.Input, slot, value); err != nil {
			return fmt.Errorf("%s for %s: %w", flag, n.Name, err)
		}
	}
	if err := n.Input.fillIn(n.Name); err != nil || !n.Input.hearsItself() {
		return err
	}
	return fmt.Errorf("%s would take its own answers for readings: give --publish a topic outside %s", n.Name, n.Input.MQTT)
}

// hearsItself reports whether the subscription covers the topic of the answers.
func (in Input) hearsItself() bool {
	from, filter, err := SplitTopic(in.MQTT)
	to, topic, _ := SplitTopic(in.Publish)
	pattern := strings.NewReplacer(`\+`, `[^/]*`, `/#`, `(/.*)?`, `#`, `.*`).Replace(regexp.QuoteMeta(filter))
	covers, _ := regexp.MatchString("^"+pattern+"$", topic)
	return err == nil && from == to && covers
}

// fillIn puts a node's name for each {node}. It comes after parsing, so that the
// name stays within one argument of a command and one level of a topic.
func (in *Input) fillIn(name string) error {
	const placeholder = "{node}"
	if strings.Contains(in.MQTT+in.Publish, placeholder) && strings.ContainsAny(name, "/+#") {
		return fmt.Errorf("the name %q cannot stand for %s in a topic, where / + and # are special: rename the node, or give it a topic of its own", name, placeholder)
	}
	fill := strings.NewReplacer(placeholder, name).Replace
	in.MQTT, in.Publish, in.HTTP = fill(in.MQTT), fill(in.Publish), fill(in.HTTP)
	for i, word := range in.Command {
		in.Command[i] = fill(word)
	}
	return nil
}

func (in *Input) setSource(slot int, value string) (err error) {
	kind, rest, _ := strings.Cut(value, ":")
	switch {
	case value == "stdin":
		in.Stdin = true
	case kind == "command" && in.Command == nil:
		words := csv.NewReader(strings.NewReader(strings.TrimSpace(rest)))
		words.Comma, words.TrimLeadingSpace = ' ', true
		if in.Command, err = words.Read(); err != nil {
			return fmt.Errorf(`cannot read the command %q: name a program, and put "double quotes" round an argument with spaces`, rest)
		}
	case strings.HasPrefix(kind, "mqtt") && in.MQTT == "":
		in.MQTT = value
	case value == "http" && in.HTTP == "":
		in.HTTP = net.JoinHostPort(loopback, strconv.Itoa(DefaultInputPort+slot))
	case kind == "http" && in.HTTP == "":
		in.HTTP = strings.Trim(rest, "/")
	default:
		return fmt.Errorf("%q is no source, or the second of its kind: use stdin, command:PROGRAM ARGS, mqtt://HOST/TOPIC, http or http://HOST:PORT", value)
	}
	return nil
}

func (in *Input) setCrop(_ int, value string) error {
	in.Crop = new(dataset.Patch)
	if _, err := fmt.Sscanf(value+"\n", "%d,%d,%d,%d\n", &in.Crop.X, &in.Crop.Y, &in.Crop.Width, &in.Crop.Height); err != nil {
		return fmt.Errorf("%q is not X,Y,WIDTH,HEIGHT: write it as in 0,120,640,360", value)
	}
	return nil
}
