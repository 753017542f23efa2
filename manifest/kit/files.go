package kit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"patchwork/internal/disk"
	"patchwork/manifest"
)

// The entries of a kit, and of a sink's or the operator's folder.
const (
	manifestFile = "mesh.toml"
	lockFile     = ".mesh.lock"
	keyFile      = "key"
	dataFile     = "data"

	operatorKeyFile = "operator.key"
	signedFile      = "mesh.signed.toml" // the last version that was signed, which an edit is compared with
	beforeSyncFile  = "mesh.before-sync.toml"
	historyDir      = "history" // earlier versions, among which Sync finds an ancestor of the mesh's
	labelsFile      = "labels"
	nodesDir        = "nodes"
	sinksDir        = "sinks"
	retiredDir      = "retired"
	stagingDir      = ".staging"
)

func readManifest(path string, parse func([]byte) (*manifest.Manifest, error)) (*manifest.Manifest, error) {
	text, err := readFile(path, manifest.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s has no %s: give a folder that "patchwork init" made`,
			filepath.Dir(path), filepath.Base(path))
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

// install merges next into the manifest of a node's or a sink's kit. A file that
// does not parse is replaced.
func install(dir string, next *manifest.Manifest) error {
	return locked(dir, func() error {
		path := filepath.Join(dir, manifestFile)
		stored, _ := readFile(path, manifest.MaxBytes)
		text := next.Marshal()
		if bytes.Equal(stored, text) {
			return nil
		}
		if held, err := manifest.Parse(stored); err == nil {
			merged, err := held.Merge(next)
			if err != nil || merged.ID() == held.ID() {
				return err
			}
			text = merged.Marshal()
		}
		return writeFile(path, text)
	})
}

// isOperators reports whether dir is the operator's folder.
func isOperators(dir string) bool { return exists(filepath.Join(dir, operatorKeyFile)) }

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
