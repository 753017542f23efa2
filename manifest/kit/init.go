package kit

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"patchwork/dataset"
	"patchwork/manifest"
)

// homeSink names the sink whose key is in the operator's folder.
const homeSink = "home-sink"

// Init makes the operator's folder for a new mesh: the manifest, the keys, the
// labels and a kit for each node. dir must be empty or not exist, and is left
// so if Init fails.
func Init(dir string, set *dataset.Set, plan Plan) (*Folder, error) {
	layout, err := plan.Lay(set)
	if err != nil {
		return nil, err
	}
	set = layout.Set(set)
	var pool *manifest.Pool
	if layout.Dealt != nil {
		pool = layout.Dealt.Pool
	}
	nodes, keys, err := layout.enrol(plan.Port)
	if err != nil {
		return nil, err
	}
	operator := newKey()
	f := &Folder{Dir: dir, Key: newKey()}
	first := &manifest.Manifest{
		Mesh: rand.Text(), SignedLabels: true,
		Seed: plan.Seed, Topology: layout.Topology, StoreMB: cmp.Or(plan.StoreMB, DefaultStoreMB),
		Method: layout.Method, Scene: set.Scene, Rows: rowsOf(set), Pool: pool,
		Roster: manifest.Roster{
			Operator: manifest.Key(public(operator)),
			Sinks:    []manifest.Sink{{Name: homeSink, Key: manifest.Key(public(f.Key))}},
			Nodes:    nodes,
		},
	}
	if err := plan.Wiring.Apply(first); err != nil {
		return nil, err
	}
	f.Manifest, err = first.Signed(operator)
	if err != nil {
		return nil, err
	}
	undo, err := claim(dir, operator)
	if err != nil {
		return nil, err
	}
	if err := f.fill(set, layout.Dealt, keys); err != nil {
		return nil, errors.Join(err, undo())
	}
	return f, nil
}

// Describe writes what was understood of the set that a mesh was made from, and how it was divided.
func Describe(w io.Writer, m *manifest.Manifest, set *dataset.Set) error {
	if m.Method.Traits().OwnRows {
		return describeSilos(w, m, set)
	}
	if !set.Declared() {
		set = new(*set)
		set.Scene = m.Scene
		set.Describe(w, m.Names(m.Members()), m.Views())
	}
	return nil
}

func rowsOf(set *dataset.Set) manifest.Rows {
	return manifest.Rows{Train: int64(set.Train.Len()), Test: int64(set.Test.Len())}
}

// enrol gives each node of the layout an address and a key.
func (l *Layout) enrol(firstPort int) ([]manifest.Node, []ed25519.PrivateKey, error) {
	ports, err := ports(firstPort, len(l.Names))
	if err != nil {
		return nil, nil, err
	}
	nodes, keys := make([]manifest.Node, len(l.Names)), make([]ed25519.PrivateKey, len(l.Names))
	for slot, name := range l.Names {
		keys[slot] = newKey()
		node := manifest.Node{Name: name, Key: manifest.Key(public(keys[slot])), At: l.Positions[slot]}
		node.View = l.Views[slot]
		for _, neighbour := range l.Graph[slot] {
			node.Neighbours = append(node.Neighbours, l.Names[neighbour])
		}
		if err := node.SetAddress(l.Addresses[slot], ports[slot]); err != nil {
			return nil, nil, fmt.Errorf("node %q: %w", name, err)
		}
		nodes[slot] = node
	}
	if l.Dealt != nil {
		for slot, counts := range l.Dealt.counts() {
			nodes[slot].Silo = &counts
		}
	}
	return nodes, keys, nil
}

// claim takes an empty or absent dir by writing the operator's key there, which
// only one of several Inits can do. undo puts dir back as it was.
func claim(dir string, operator ed25519.PrivateKey) (undo func() error, err error) {
	entries, err := os.ReadDir(dir)
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return nil, fmt.Errorf("%w: give a new or empty folder", err)
	}
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and init never overwrites keys: give a new or empty folder", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := writeKey(filepath.Join(dir, operatorKeyFile), operator); err != nil {
		return nil, err
	}
	return func() (err error) {
		for _, name := range []string{manifestFile, signedFile, nodesDir, labelsFile, keyFile, operatorKeyFile} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		if absent {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	}, nil
}

// fill writes the kits, the labels, the sink's key and the manifest. The manifest
// comes last, so that nothing opens a folder that a power cut left unfinished.
func (f *Folder) fill(set *dataset.Set, dealt *Dealt, keys []ed25519.PrivateKey) error {
	text := f.Manifest.Marshal()
	for slot, key := range keys {
		if err := writeKit(f.KitDir(slot), key, text); err != nil {
			return err
		}
		if err := cutData(f.Manifest, f.KitDir(slot), slot, set, dealt); err != nil {
			return err
		}
	}
	if err := f.labels().write(slices.Concat(set.Train.Targets, set.Test.Targets), nil); err != nil {
		return err
	}
	if err := writeKey(filepath.Join(f.Dir, keyFile), f.Key); err != nil {
		return err
	}
	return f.commit(nil, f.Manifest, text)
}
