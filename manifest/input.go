package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"patchwork/dataset"
)

const (
	// DefaultInputPort plus its slot is where a node takes HTTP POST unless told.
	DefaultInputPort = 8400
	// maxTopics and maxCommands cap a node's sources, each of which has buffers of
	// its own.
	maxTopics   = 64
	maxCommands = 8
)

const (
	// TimeField stands in a [Field] for the time that a message bears.
	TimeField = "time"
	// NoPath is the path of a TimeField that is to be ignored.
	NoPath = "none"
)

// Input says where a node's readings come from, and where its answers go. It may
// name several sources. Every member can read it, so it holds no secret.
type Input struct {
	Stdin bool `toml:"stdin,omitempty"`
	// Command is a program and its arguments, which no shell reads. MoreCommands run
	// beside it.
	Command      []string   `toml:"command,omitempty"`
	MoreCommands [][]string `toml:"more_commands,omitempty"`
	// MQTT, MoreMQTT and Publish are topics, as in mqtt://HOST:PORT/TOPIC.
	MQTT     string   `toml:"mqtt,omitempty"`
	MoreMQTT []string `toml:"more_mqtt,omitempty"`
	Publish  string   `toml:"publish,omitempty"`
	// HTTP is the HOST:PORT at which the node takes POST requests.
	HTTP string `toml:"http,omitempty"`
	// Fields locate the columns that a device's messages do not name.
	Fields []Field `toml:"fields,omitempty,inline"`
	// Unchecked lists the columns whose values are believed however far they lie from
	// those in training.
	Unchecked []string `toml:"unchecked,omitempty"`
	// Crop is the part of a camera's frame that shows the scene, in the frame's pixels.
	Crop *dataset.Patch `toml:"crop,omitempty,inline"`
}

// A Field says where in a message a column, or the [TimeField], is.
type Field struct {
	Column string `toml:"column"`
	// Path is the end of a topic, a path in JSON, or the one followed by the other.
	Path string `toml:"path"`
}

// Commands returns every command of the input.
func (in Input) Commands() [][]string {
	if len(in.Command) == 0 {
		return in.MoreCommands
	}
	return append([][]string{in.Command}, in.MoreCommands...)
}

// Subscriptions returns the address of every topic that the input reads.
func (in Input) Subscriptions() []string {
	if in.MQTT == "" {
		return in.MoreMQTT
	}
	return append([]string{in.MQTT}, in.MoreMQTT...)
}

// Reads reports whether the input has a source of readings.
func (in Input) Reads() bool {
	return in.Stdin || in.HTTP != "" || len(in.Commands())+len(in.Subscriptions()) > 0
}

// Equal reports whether two inputs say the same.
func (in Input) Equal(other Input) bool { return Digest(in) == Digest(other) }

// String describes the input for people.
func (in Input) String() string {
	var sources []string
	if in.Stdin {
		sources = append(sources, "stdin")
	}
	for _, command := range in.Commands() {
		sources = append(sources, fmt.Sprintf("the command %q", command))
	}
	sources = append(sources, in.Subscriptions()...)
	if in.HTTP != "" {
		sources = append(sources, "POST to http://"+in.HTTP)
	}
	text := "from " + cmp.Or(strings.Join(sources, " and "), "nowhere")
	for _, field := range in.Fields {
		text += fmt.Sprintf(", %s at %q", field.Column, field.Path)
	}
	if in.Publish != "" {
		text += ", answers to " + in.Publish
	}
	return text
}

func (n Node) validateInput() error {
	in, crop := n.Input, n.Input.Crop
	switch {
	case in.Reads() && n.Blind():
		return errors.New("it has an input but no columns or patch to read: remove the input")
	case len(in.Subscriptions()) > maxTopics || len(in.Commands()) > maxCommands:
		return fmt.Errorf("it has too many sources: keep to %d topics and %d commands", maxTopics, maxCommands)
	case n.View.Patch != nil && len(in.Commands()) > 1:
		return errors.New("it is one camera with several commands: keep one")
	case in.HTTP != "" && !validHostPort(in.HTTP):
		return fmt.Errorf("%q is no address to listen on: write it as in 127.0.0.1:%d", in.HTTP, DefaultInputPort)
	case crop != nil && (n.View.Patch == nil || min(crop.X, crop.Y) < 0 || min(crop.Width, crop.Height) < 1):
		return errors.New("its crop is empty, or it is no camera: give a camera's crop as X,Y,WIDTH,HEIGHT")
	}
	for _, command := range in.Commands() {
		if len(command) == 0 || command[0] == "" {
			return errors.New("its command is empty: name a program")
		}
	}
	texts := slices.Concat(in.Subscriptions(), slices.Concat(in.Commands()...), []string{in.Publish, in.HTTP})
	return cmp.Or(in.validateTopics(), n.validateFields(), checkText("", texts))
}

func (in Input) validateTopics() error {
	for _, address := range in.Subscriptions() {
		if _, err := ParseTopic(address); err != nil {
			return err
		}
	}
	if in.Publish == "" {
		return nil
	}
	answers, err := ParseTopic(in.Publish)
	if answers.Wild() {
		return fmt.Errorf("cannot publish to %q: remove the wildcard", in.Publish)
	}
	return err
}

func (n Node) validateFields() error {
	for _, field := range n.Input.Fields {
		if !n.hasField(field.Column) || field.Path == "" {
			return fmt.Errorf("the field %s=%s needs one of the node's columns, and a path", field.Column, field.Path)
		}
		if err := checkText(field.Path, nil); err != nil {
			return err
		}
	}
	for _, column := range n.Input.Unchecked {
		if !n.hasField(column) {
			return fmt.Errorf("%q is listed as unchecked, but is not one of the node's columns: remove it", column)
		}
	}
	return nil
}

// hasField reports whether name is one of the node's columns, or the [TimeField].
func (n Node) hasField(name string) bool {
	named := func(column dataset.Column) bool { return column.Name == name }
	return name == TimeField || slices.ContainsFunc(n.View.Columns, named)
}

func validHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && host != "" && number > 0
}
