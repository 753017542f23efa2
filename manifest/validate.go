package manifest

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"patchwork/dataset"
	"patchwork/dataset/table"
	"patchwork/learner"
	"patchwork/topology"
)

// The caps on what a manifest may declare. Each is far above any real mesh, and
// bounds what a slip in an edit can make a node allocate.
const (
	MaxSinks   = 256
	MaxStoreMB = 1 << 20
	MaxRows    = 1 << 28

	maxImageSide  = 1 << 13
	maxChannels   = 4
	maxCoordinate = 1e9
)

// validate checks everything but the signatures.
func (m *Manifest) validate() error {
	switch {
	case m.Format < 1:
		return errors.New(`this is no manifest, since it names no format: "patchwork init" writes one`)
	case m.Version < 1 || m.Version > math.MaxInt64 || m.Mesh == "" || len(m.Operator) != ed25519.PublicKeySize:
		return errors.New("version, mesh or operator is missing: restore the lines that init wrote")
	case m.Seed > math.MaxInt64:
		return fmt.Errorf("the seed is too large: use at most %d", int64(math.MaxInt64))
	case m.StoreMB < 1 || m.StoreMB > MaxStoreMB:
		return fmt.Errorf("store_mb is %d: use 1 to %d", m.StoreMB, MaxStoreMB)
	case min(m.Rows.Train, m.Rows.Test) < 0 || max(m.Rows.Train, m.Rows.Test) > MaxRows:
		return fmt.Errorf("the rows number %d and %d: keep each to 0 to %d", m.Rows.Train, m.Rows.Test, MaxRows)
	}
	if err := cmp.Or(m.validateMethod(), m.validateScene(), m.Roster.validate(m.Scene.Image)); err != nil {
		return err
	}
	return cmp.Or(m.validateForecast(), m.validateLive(), m.validateSilos())
}

// validate checks the roster of a mesh whose scene has that image, or none.
func (r *Roster) validate(image *learner.Shape) error {
	switch {
	case len(r.Nodes) > topology.MaxNodes || len(r.Sinks) > MaxSinks:
		return fmt.Errorf("there are %d nodes and %d sinks: keep to %d and %d",
			len(r.Nodes), len(r.Sinks), topology.MaxNodes, MaxSinks)
	case !slices.ContainsFunc(r.Nodes, func(n Node) bool { return !n.Revoked }):
		// Retirements from elsewhere do not count here, since they must always be obeyed.
		return errors.New("the mesh has no members: keep at least one node")
	}
	if err := r.validateIdentities(); err != nil {
		return err
	}
	names := make(map[string]bool, len(r.Nodes))
	for _, node := range r.Nodes {
		names[node.Name] = true
	}
	for _, node := range r.Nodes {
		if err := cmp.Or(node.validateLinks(names), CheckPosition(node.At), checkView(node.View, image)); err != nil {
			return fmt.Errorf("node %q: %w", node.Name, err)
		}
	}
	return r.validateAddrs()
}

// validateMethod requires the defaults to be written out, because they depend on the
// node count and the build, and both change during a mesh's life.
func (m *Manifest) validateMethod() error {
	resolved, err := m.Method.Resolve(len(m.Nodes))
	if err != nil {
		return fmt.Errorf("method: %w", err)
	}
	if resolved != m.Method {
		return fmt.Errorf("method: a key is missing: write it in full, as in\n%s", mustTOML(resolved))
	}
	return nil
}

func (m *Manifest) validateScene() error {
	image, target := m.Scene.Image, m.Scene.Target
	switch {
	case image != nil && !plausibleImage(*image):
		return fmt.Errorf("scene: the image is %dx%dx%d: keep to %d pixels a side and %d channels",
			image.Width, image.Height, image.Channels, maxImageSide, maxChannels)
	case len(target.Classes) > dataset.MaxClasses:
		return fmt.Errorf("scene: there are %d classes: keep to %d", len(target.Classes), dataset.MaxClasses)
	case m.Scene.Block < 0:
		return errors.New("scene: block is negative: use 1 unless the rows are ordered in time")
	case min(m.Scene.Lookback, m.Scene.Values) < 0 || m.Scene.Lookback > dataset.MaxLookback || m.Scene.StepUS < 0:
		return fmt.Errorf("scene: keep lookback from 0 to %d, and step_us and values from 0 up", dataset.MaxLookback)
	case !m.hasTimetable():
		return errors.New("scene: times does not have a time for each row: restore the line that init wrote")
	}
	if _, err := table.Zone(m.Scene.Zone); err != nil {
		return fmt.Errorf("scene: %w", err)
	}
	return checkText(target.Name, target.Classes)
}

// hasTimetable reports whether the scene has a time for each row, or has none and needs none.
func (m *Manifest) hasTimetable() bool {
	if m.Scene.Times == "" && m.Scene.Lookback == 0 {
		return true
	}
	return int64(len(m.Scene.Timetable())) == m.Rows.Train+m.Rows.Test
}

func plausibleImage(image learner.Shape) bool {
	return min(image.Height, image.Width, image.Channels) >= 1 &&
		max(image.Height, image.Width) <= maxImageSide && image.Channels <= maxChannels
}

// validateIdentities requires every name and key to have one owner. Names that
// differ only in case would share a folder on macOS and Windows.
func (r *Roster) validateIdentities() error {
	names := map[string]bool{}
	owners := map[string]string{string(r.Operator): "the operator"}
	for _, holder := range r.keyHolders() {
		if err := CheckName(holder.name); err != nil {
			return err
		}
		owner, taken := owners[string(holder.key)]
		switch {
		case names[strings.ToLower(holder.name)]:
			return fmt.Errorf("the name %q is used twice: give each node and sink its own, in more than case",
				holder.name)
		case len(holder.key) != ed25519.PublicKeySize:
			return fmt.Errorf("%q has no key: restore its line", holder.name)
		case taken:
			return fmt.Errorf("%q has the same key as %s: give each its own", holder.name, owner)
		}
		names[strings.ToLower(holder.name)] = true
		owners[string(holder.key)] = holder.name
	}
	return nil
}

// validateAddrs refuses two members at one address, of which one could never
// be reached.
func (r *Roster) validateAddrs() error {
	owners := map[string]string{}
	for slot := range r.Members().All() {
		node := r.Nodes[slot]
		for _, addr := range node.Addrs {
			if owner, taken := owners[addr]; taken {
				return fmt.Errorf("%q and %q both have the address %s: give one another port", owner, node.Name, addr)
			}
			owners[addr] = node.Name
		}
	}
	return nil
}

func (n Node) validateLinks(names map[string]bool) error {
	if len(n.Addrs)+len(n.Listen) == 0 || max(len(n.Addrs), len(n.Listen)) > MaxAddrs {
		return fmt.Errorf("give it 1 to %d addresses, in addrs or listen", MaxAddrs)
	}
	for i, addr := range slices.Concat(n.Addrs, n.Listen) {
		host, port, err := splitAddr(addr)
		if err != nil {
			return err
		}
		ip, _ := netip.ParseAddr(host) // A name gives the zero address.
		if i < len(n.Addrs) && (port == 0 || ip.IsUnspecified()) {
			return fmt.Errorf("nobody can dial %s: give the device's own address and port", addr)
		}
	}
	for _, name := range n.Neighbours {
		if !names[name] || name == n.Name {
			return fmt.Errorf("its neighbour %q is not another node: correct the name or remove it", name)
		}
	}
	return nil
}

// CheckPosition says why a node cannot stand at this point, if it cannot.
func CheckPosition(at topology.Point) error {
	if !(math.Abs(at.X) <= maxCoordinate && math.Abs(at.Y) <= maxCoordinate) {
		return fmt.Errorf("the position %v is out of range: use numbers within ±%g", at, maxCoordinate)
	}
	return nil
}

func checkView(view dataset.View, image *learner.Shape) error {
	switch p := view.Patch; {
	case p == nil:
	case image == nil || len(view.Columns) > 0:
		return errors.New("it has a patch, which needs scene.image and excludes columns: remove one")
	case min(p.X, p.Y) < 0 || min(p.Width, p.Height) < 1 || p.X > image.Width-p.Width || p.Y > image.Height-p.Height:
		return fmt.Errorf("its patch is empty or leaves the image: keep it within %dx%d", image.Width, image.Height)
	}
	for _, column := range view.Columns {
		if err := checkText(column.Name, column.Categories); err != nil {
			return err
		}
	}
	return nil
}

// checkText refuses what TOML cannot carry.
func checkText(name string, values []string) error {
	for _, text := range append([]string{name}, values...) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8: save the data in that encoding", text)
		}
	}
	return nil
}
