package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"patchwork/dataset"
)

// The defaults and limits of live input.
const (
	DefaultWindow   = time.Second
	DefaultLate     = 10 * time.Minute
	DefaultRecordMB = 64
	// DefaultInputPort plus its slot is where a node takes HTTP POST unless told.
	DefaultInputPort = 8400

	minWindow = 100 * time.Millisecond
	maxWindow = 24 * time.Hour
	maxLate   = 366 * 24 * time.Hour
)

// Clocks are the values of Live.Clock, the default first.
var Clocks = []string{"system", "sink"}

// ErrNotLive is for what only a mesh with live input can do.
var ErrNotLive = errors.New(`the mesh takes no live readings: make one with "patchwork init --input"`)

// Live is how a mesh takes readings as they happen.
type Live struct {
	WindowMS int64  `toml:"window_ms" comment:"A live sample is a window of this length."`
	HoldMS   int64  `toml:"hold_ms" comment:"How long a slow sensor's last value stands for later windows."`
	LateMS   int64  `toml:"late_ms" comment:"A reading that bears a time older than this is refused."`
	RecordMB int    `toml:"record_mb" comment:"The cap on the readings that each node keeps for later labels."`
	Clock    string `toml:"clock" comment:"system: the devices' clocks vote on the time. sink: only a sink can date the mesh."`
}

// Input says where a node's readings come from, and where its answers go. It may
// name several sources. Every member can read it, so it holds no secret.
type Input struct {
	Stdin bool `toml:"stdin,omitempty"`
	// Command is a program and its arguments. No shell reads them.
	Command []string `toml:"command,omitempty"`
	// MQTT and Publish are topics, as in mqtt://HOST:PORT/TOPIC.
	MQTT    string `toml:"mqtt,omitempty"`
	Publish string `toml:"publish,omitempty"`
	// HTTP is the HOST:PORT at which the node takes POST requests.
	HTTP string `toml:"http,omitempty"`
	// Crop is the part of a camera's frame that shows the scene, in the frame's pixels.
	Crop *dataset.Patch `toml:"crop,omitempty,inline"`
}

// Reads reports whether the input has a source of readings.
func (in Input) Reads() bool {
	return in.Stdin || len(in.Command) > 0 || in.MQTT != "" || in.HTTP != ""
}

// Equal reports whether two inputs say the same.
func (in Input) Equal(other Input) bool { return Digest(in) == Digest(other) }

// SplitTopic parts an MQTT address into its broker's URL and its topic.
func SplitTopic(address string) (broker, topic string, err error) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, topic, _ := strings.Cut(rest, "/")
	port, known := map[string]string{"mqtt": "1883", "mqtts": "8883"}[scheme]
	if strings.Contains(host, "@") {
		return "", "", errors.New("every node and sink can read the manifest, so keep the broker's login out of it: set PATCHWORK_MQTT_USER and PATCHWORK_MQTT_PASSWORD on the device")
	}
	if _, _, err := net.SplitHostPort(host); err != nil && host != "" {
		host += ":" + port
	}
	if !known || topic == "" || !validHostPort(host) {
		return "", "", fmt.Errorf("%q is not an MQTT topic: write it as in mqtt://localhost:1883/sensors/hall", address)
	}
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return "", "", fmt.Errorf("%q has a misplaced wildcard: + stands for one whole level, and # for all the last", address)
		}
	}
	return scheme + "://" + host, topic, nil
}

func validHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 17)
	return err == nil && host != "" && number > 0 && number < 1<<16
}

func (m *Manifest) validateLive() error {
	for _, node := range m.Nodes {
		if m.Live == nil && !node.Input.Equal(Input{}) {
			return fmt.Errorf("node %q has an input, which needs these lines before the first node:\n[live]\n%s", node.Name, mustTOML(Wiring{}.settings()))
		}
		if err := node.validateInput(); err != nil {
			return fmt.Errorf("node %q: %w", node.Name, err)
		}
	}
	switch l := m.Live; {
	case l == nil:
	case !m.Method.Traits().Live:
		return errors.New("only relay takes live readings, since the other methods need every node in step: use --method relay")
	case l.WindowMS < minWindow.Milliseconds() || l.WindowMS > maxWindow.Milliseconds():
		return fmt.Errorf("the window is %d ms: use %s to %s", l.WindowMS, minWindow, maxWindow)
	case min(l.HoldMS, l.LateMS) < 0 || max(l.HoldMS, l.LateMS) > maxLate.Milliseconds():
		return fmt.Errorf("hold is %d ms and late %d ms: keep each between 0 and a year", l.HoldMS, l.LateMS)
	case l.RecordMB < 1 || l.RecordMB > MaxStoreMB:
		return fmt.Errorf("record_mb is %d: use 1 to %d", l.RecordMB, MaxStoreMB)
	case !slices.Contains(Clocks, l.Clock):
		return fmt.Errorf("the clock is %q: use one of %s", l.Clock, strings.Join(Clocks, ", "))
	}
	return nil
}

func (n Node) validateInput() error {
	in := n.Input
	for _, address := range []string{in.MQTT, in.Publish} {
		if _, _, err := SplitTopic(address); err != nil && address != "" {
			return err
		}
	}
	switch crop := in.Crop; {
	case in.Reads() && n.Blind():
		return errors.New("it has an input but no columns or patch to read: remove the input")
	case strings.ContainsAny(in.Publish, "+#"):
		return fmt.Errorf("cannot publish to %q: remove the wildcard", in.Publish)
	case in.HTTP != "" && !validHostPort(in.HTTP):
		return fmt.Errorf("%q is no address to listen on: write it as in 127.0.0.1:%d", in.HTTP, DefaultInputPort)
	case len(in.Command) > 0 && in.Command[0] == "":
		return errors.New("its command is empty: name a program")
	case crop != nil && (n.View.Patch == nil || min(crop.X, crop.Y) < 0 || min(crop.Width, crop.Height) < 1):
		return errors.New("its crop is empty, or it is no camera: give a camera's crop as X,Y,WIDTH,HEIGHT")
	}
	return checkText("", append([]string{in.MQTT, in.Publish, in.HTTP}, in.Command...))
}

// String describes the input for people.
func (in Input) String() string {
	var sources []string
	if in.Stdin {
		sources = append(sources, "stdin")
	}
	if len(in.Command) > 0 {
		sources = append(sources, fmt.Sprintf("the command %q", in.Command))
	}
	if in.MQTT != "" {
		sources = append(sources, in.MQTT)
	}
	if in.HTTP != "" {
		sources = append(sources, "POST to http://"+in.HTTP)
	}
	text := "from " + cmp.Or(strings.Join(sources, " and "), "nowhere")
	if in.Publish != "" {
		text += ", answers to " + in.Publish
	}
	return text
}
