package manifest

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"patchwork/dataset"
)

// placeholder stands for a node's name in a source, a topic or a field's path.
const placeholder = "{node}"

// Wiring describes a new mesh's live readings as an operator types them. Zeros are
// the defaults, and the zero Wiring makes a mesh that only replays files.
type Wiring struct {
	// Each of these is [NAME=]VALUE. With no name it is for every node.
	Inputs, Publish, Crops []string
	// Fields are [NAME=]COLUMN=PATH. With no name, one is for every node that has
	// the column.
	Fields []string

	Window, Hold, Late time.Duration
	RecordMB           int
	Clock              string
}

func (w Wiring) settings() *Live {
	return &Live{
		WindowMS: cmp.Or(w.Window, dataset.DefaultWindow).Milliseconds(),
		HoldMS:   w.Hold.Milliseconds(),
		LateMS:   cmp.Or(w.Late, DefaultLate).Milliseconds(),
		RecordMB: cmp.Or(w.RecordMB, DefaultRecordMB),
		Clock:    cmp.Or(w.Clock, Clocks[0]),
	}
}

// Apply gives a new manifest its live settings and inputs.
func (w Wiring) Apply(m *Manifest) error {
	if len(w.Inputs) == 0 {
		w.Window = 0 // A table has windows too.
		asksForLive := len(w.Publish)+len(w.Crops)+len(w.Fields) > 0 || *w.settings() != *(Wiring{}).settings()
		if asksForLive || m.Rows.Train == 0 {
			return errors.New("the mesh has no live readings: say where they come from, " +
				"as in `input 'mqtt://localhost/sensors/{node}'`")
		}
		return nil
	}
	if step := m.Scene.Window(); w.Window == 0 && step >= minWindow {
		w.Window = min(step, maxWindow)
	}
	m.Live = w.settings()
	return cmp.Or(
		m.assign("input", w.Inputs, (*Node).addSource),
		m.assign("crop", w.Crops, (*Node).setCrop),
		m.assign("publish", w.Publish, (*Node).setPublish),
		m.assignFields(w.Fields),
	)
}

// SetSources replaces the sources of the live readings of the node in a slot.
func (n *Node) SetSources(slot int, sources []string) error {
	old := n.Input
	n.Input = Input{Publish: old.Publish, Fields: old.Fields, Unchecked: old.Unchecked, Crop: old.Crop}
	return n.wire(slot, "input", sources, (*Node).addSource)
}

// A setter applies one value of an option to the node in a slot.
type setter func(n *Node, slot int, value string) error

// assign applies an option's values. A node that is named is left out of those for all.
func (m *Manifest) assign(option string, values []string, set setter) error {
	byName := map[string][]string{}
	for _, value := range values {
		name, rest, named := strings.Cut(value, "=")
		_, known := m.Slot(name)
		switch {
		case !named || strings.Contains(name, ":"): // the = is within a source
			byName[""] = append(byName[""], value)
		case known:
			byName[name] = append(byName[name], rest)
		default:
			names := strings.Join(m.Names(m.Members()), ", ")
			return fmt.Errorf("`%s %s`: no node has that name: use one of %s", option, name, names)
		}
	}
	for slot := range m.Nodes {
		own, named := byName[m.Nodes[slot].Name]
		if !named {
			own = byName[""]
		}
		if err := m.Nodes[slot].wire(slot, option, own, set); err != nil {
			return err
		}
	}
	return nil
}

// assignFields gives each field to the node that it names, or else to every node
// that has its column.
func (m *Manifest) assignFields(values []string) error {
	for _, value := range values {
		used := false
		for slot := range m.Nodes {
			node := &m.Nodes[slot]
			column, path, _ := strings.Cut(value, "=")
			own, ownPath, named := strings.Cut(path, "=")
			if named && column == node.Name && node.hasField(own) {
				column, path = own, ownPath
			}
			if node.hasField(column) && !node.Blind() {
				field := Field{Column: column, Path: strings.ReplaceAll(path, placeholder, node.Name)}
				node.Input.Fields = append(node.Input.Fields, field)
				used = true
			}
		}
		if !used {
			return fmt.Errorf("`field %s`: no node has that column: write it as in temperature=probe.celsius", value)
		}
	}
	return nil
}

// wire applies an option's values to the node in a slot.
func (n *Node) wire(slot int, option string, values []string, set setter) error {
	for _, value := range values {
		if err := set(n, slot, value); err != nil {
			return fmt.Errorf("`%s` for %s: %w", option, n.Name, err)
		}
	}
	answers, _ := ParseTopic(n.Input.Publish) // validation reports a bad address
	for _, address := range n.Input.Subscriptions() {
		topic, err := ParseTopic(address)
		covered, _ := topic.Covers(answers.Filter)
		if err == nil && covered && topic.Broker == answers.Broker {
			return fmt.Errorf("%s would take its own answers for readings: give `publish` a topic outside %s",
				n.Name, address)
		}
	}
	return nil
}

func (n *Node) addSource(slot int, value string) error {
	kind, rest, _ := strings.Cut(value, ":")
	switch {
	case value == "stdin":
		n.Input.Stdin = true
	case kind == "command":
		return n.addCommand(rest)
	case strings.HasPrefix(kind, "mqtt"):
		return n.addSubscription(value)
	case kind != "http":
		return fmt.Errorf("%q is no source: use stdin, command:PROGRAM, mqtt://HOST/TOPIC or http[://HOST:PORT]", value)
	case n.Input.HTTP != "":
		return errors.New("a node listens at one address, and any number of devices may post to it: give http once")
	case value == "http":
		n.Input.HTTP = net.JoinHostPort(loopback, strconv.Itoa(DefaultInputPort+slot))
	default:
		n.Input.HTTP = strings.ReplaceAll(strings.Trim(rest, "/"), placeholder, n.Name)
	}
	return nil
}

// addCommand fills in the node's name after it has split the words, so that the
// name stays within one argument.
func (n *Node) addCommand(text string) error {
	reader := csv.NewReader(strings.NewReader(strings.TrimSpace(text)))
	reader.Comma, reader.TrimLeadingSpace = ' ', true
	words, err := reader.Read()
	if err != nil {
		return fmt.Errorf(`cannot read the command %q: name a program, and put "quotes" round an argument with spaces`,
			text)
	}
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, placeholder, n.Name)
	}
	if n.Input.Command == nil {
		n.Input.Command = words
	} else {
		n.Input.MoreCommands = append(n.Input.MoreCommands, words)
	}
	return nil
}

func (n *Node) addSubscription(value string) error {
	address, err := n.fillInTopic(value)
	if n.Input.MQTT == "" {
		n.Input.MQTT = address
	} else if !slices.Contains(n.Input.Subscriptions(), address) {
		n.Input.MoreMQTT = append(n.Input.MoreMQTT, address)
	}
	return err
}

func (n *Node) setPublish(_ int, value string) (err error) {
	n.Input.Publish, err = n.fillInTopic(value)
	return err
}

// fillInTopic puts the node's name in an address, where it must stay one level.
func (n *Node) fillInTopic(address string) (string, error) {
	if strings.Contains(address, placeholder) && strings.ContainsAny(n.Name, "/+#") {
		return "", fmt.Errorf("the name %q cannot stand for %s in a topic, where / + and # are special: "+
			"rename the node, or give it a topic of its own", n.Name, placeholder)
	}
	return strings.ReplaceAll(address, placeholder, n.Name), nil
}

func (n *Node) setCrop(_ int, value string) error {
	var crop dataset.Patch
	if _, err := fmt.Sscanf(value+"\n", "%d,%d,%d,%d\n", &crop.X, &crop.Y, &crop.Width, &crop.Height); err != nil {
		return fmt.Errorf("%q is not X,Y,WIDTH,HEIGHT: write it as in 0,120,640,360", value)
	}
	n.Input.Crop = &crop
	return nil
}
