package kit

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"patchwork/manifest"
)

// Folder is where a sink works: the operator's folder, which Init makes, or a
// sink's kit, which holds only a key and the manifest.
type Folder struct {
	Dir      string
	Manifest *manifest.Manifest
	Key      ed25519.PrivateKey // the sink's, never the operator's

	// installed has the ID of each manifest that Install was given.
	installed map[string]bool
	// ahead is what the mesh holds, if the operator's folder could not simply adopt it.
	ahead *manifest.Manifest
}

// Clone returns a copy of the folder that installs manifests by itself.
func (f *Folder) Clone() *Folder {
	clone := *f
	clone.installed = maps.Clone(f.installed)
	return &clone
}

// OpenFolder reads the operator's folder or a sink's kit. A revoked sink's kit
// still opens, so that what it collected can be exported.
func OpenFolder(dir string) (*Folder, error) {
	m, key, err := open(dir)
	if err != nil {
		return nil, err
	}
	if m.Role(public(key)) == manifest.Member {
		return nil, fmt.Errorf(`%s is a node's kit: give the folder that "patchwork init" made, or a sink's kit`, dir)
	}
	return &Folder{Dir: dir, Manifest: m, Key: key}, nil
}

// OperatorKey returns the key that signs manifests and starts training.
func (f *Folder) OperatorKey() (ed25519.PrivateKey, error) {
	path := filepath.Join(f.Dir, operatorKeyFile)
	key, err := readKey(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notOperators(f.Dir)
	case err != nil:
		return nil, err
	case !f.Manifest.Operator.Is(public(key)):
		return nil, fmt.Errorf("%s is not the key of this mesh's operator: restore the one that init made", path)
	}
	return key, nil
}

func notOperators(dir string) error {
	return fmt.Errorf(`only the operator may do this, and %s has no %s: use the folder that "patchwork init" made`,
		dir, operatorKeyFile)
}

// Truth returns the labels of the test rows, NaN where one is unknown. It
// returns nil if none is known, as in a sink's kit.
func (f *Folder) Truth() ([]float32, error) {
	if !exists(f.labels().path) {
		return nil, nil
	}
	targets, err := f.labels().targets()
	if err != nil {
		return nil, err
	}
	truth := targets[f.Manifest.Rows.Train:]
	if !slices.ContainsFunc(truth, func(v float32) bool { return !math.IsNaN(float64(v)) }) {
		return nil, nil
	}
	return truth, nil
}

func (f *Folder) labels() data { return labelData(f.Manifest, filepath.Join(f.Dir, labelsFile)) }

// KitDir returns where the operator's folder keeps a slot's kit.
func (f *Folder) KitDir(slot int) string { return f.kitDir(nodesDir, f.Manifest.Nodes[slot].Name) }

// SinkDir returns where the operator's folder keeps a sink's kit.
func (f *Folder) SinkDir(name string) string { return f.kitDir(sinksDir, name) }

func (f *Folder) kitDir(parent, name string) string {
	return filepath.Join(f.Dir, parent, FolderName(name))
}
