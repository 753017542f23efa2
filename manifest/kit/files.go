package kit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"patchwork/manifest"

	"github.com/gofrs/flock"

	"patchwork/internal/disk"
)

// The entries of a kit, and of a sink's or the operator's folder.
const (
	manifestFile = "mesh.toml"
	lockFile     = ".mesh.lock"
	keyFile      = "key"
	dataFile     = "data"

	operatorKeyFile = "operator.key"
	signedFile      = "mesh.signed.toml" // what Sign compares an edit with
	labelsFile      = "labels"
	nodesDir        = "nodes"
	sinksDir        = "sinks"
	retiredDir      = "retired"
	stagingDir      = ".staging"
)

func readManifest(path string, parse func([]byte) (*manifest.Manifest, error)) (*manifest.Manifest, error) {
	text, err := readFile(path, manifest.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s has no %s: give a folder that "patchwork init" made`, filepath.Dir(path), filepath.Base(path))
	}
	if err != nil {
		return nil, err
	}
	m, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// install puts next in dir, unless a later version got there first. If the
// manifest there does not parse, next must follow held instead; with held nil
// it is left alone, since it may be an edit that awaits signing.
func install(dir string, held, next *manifest.Manifest) error {
	return locked(dir, func() error {
		current, err := readManifest(filepath.Join(dir, manifestFile), manifest.Parse)
		if current = cmp.Or(current, held); current == nil {
			return err
		}
		if _, err := current.Accept(next.Marshal()); errors.Is(err, manifest.ErrStale) {
			return nil
		} else if err != nil {
			return err
		}
		return writeManifest(dir, next)
	})
}

// writeManifest saves m in dir, with a second copy if dir is the operator's.
func writeManifest(dir string, m *manifest.Manifest) error {
	text := m.Marshal()
	if err := writeFile(filepath.Join(dir, manifestFile), text); err != nil || !exists(filepath.Join(dir, operatorKeyFile)) {
		return err
	}
	return writeFile(filepath.Join(dir, signedFile), text)
}

// locked runs change while no other process changes dir's manifest. Readers
// need no lock, because every write is a rename.
func locked(dir string, change func() error) error {
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return errors.Join(change(), lock.Unlock())
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than any file of its kind (%d bytes): restore it from a copy", path, limit)
	}
	return content, err
}

func writeFile(path string, content []byte) error { return disk.Write(path, bytes.NewReader(content)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
