package kit

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"

	"patchwork/manifest"
)

// issue is a kit that a new version brings with it.
type issue struct {
	dir string
	key ed25519.PrivateKey
	// data writes a node's data file in the folder that it is given.
	data func(dir string) error
}

// amend signs and installs the version that edit makes of the latest one.
func (f *Folder) amend(edit func(next *manifest.Manifest) (*issue, error)) error {
	return locked(f.Dir, func() error {
		next, err := readManifest(filepath.Join(f.Dir, manifestFile), manifest.Parse)
		if err != nil {
			return err
		}
		return f.publish(next, edit)
	})
}

// publish edits, signs and installs next. The caller holds the folder's lock.
//
// A new kit is written aside first, so that a failure changes nothing, and
// moved into place only once the manifest is installed, so that no crash can
// leave two different manifests with one version.
func (f *Folder) publish(next *manifest.Manifest, edit func(next *manifest.Manifest) (*issue, error)) error {
	operator, err := f.OperatorKey()
	if err != nil {
		return err
	}
	kit, err := edit(next)
	if err != nil {
		return err
	}
	next.Version++
	if next, err = next.Signed(operator); err != nil {
		return err
	}
	staging := filepath.Join(f.Dir, stagingDir)
	if kit != nil {
		defer func() { _ = os.RemoveAll(staging) }()
		if err := kit.stage(staging, next); err != nil {
			return err
		}
	}
	if err := writeManifest(f.Dir, next); err != nil {
		return err
	}
	previous := f.Manifest
	f.Manifest = next
	if kit != nil {
		if err := f.swap(staging, kit.dir); err != nil {
			return fmt.Errorf("version %d is signed, but its new kit is not in place: %w: mend that, then replace the node or revoke and add the sink", next.Version, err)
		}
	}
	f.refresh(previous)
	return nil
}

func (k *issue) stage(dir string, m *manifest.Manifest) error {
	if err := os.RemoveAll(dir); err != nil { // a crash may have left one
		return err
	}
	if err := writeKit(dir, k.key, m.Marshal()); err != nil || k.data == nil {
		return err
	}
	return k.data(dir)
}

// swap moves a staged kit to dir. Whatever was there is retired under the last
// version that knew it, never deleted.
func (f *Folder) swap(staged, dir string) error {
	if exists(dir) {
		retired := fmt.Sprintf("%s-v%d", filepath.Base(dir), f.Manifest.Version-1)
		if err := move(dir, filepath.Join(f.Dir, retiredDir, retired)); err != nil {
			return err
		}
	}
	return move(staged, dir)
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// refresh brings the kits in the operator's folder up to date. It passes over
// one that is absent, damaged or of another mesh: a working kit learns the new
// version by gossip anyway, so this only saves it from starting out of date.
func (f *Folder) refresh(previous *manifest.Manifest) {
	var kits []string
	for slot := range f.Manifest.Nodes {
		kits = append(kits, f.KitDir(slot))
	}
	for _, sink := range f.Manifest.Sinks {
		kits = append(kits, f.SinkDir(sink.Name))
	}
	before, after := previous.Marshal(), f.Manifest.Marshal()
	for _, dir := range kits {
		// Most hold the previous text, which need not be parsed once for each.
		if !replaceIfEqual(dir, before, after) {
			_ = install(dir, nil, f.Manifest)
		}
	}
}

// replaceIfEqual reports whether dir's manifest was before, and is now after.
func replaceIfEqual(dir string, before, after []byte) (replaced bool) {
	path := filepath.Join(dir, manifestFile)
	_ = locked(dir, func() error {
		text, _ := readFile(path, manifest.MaxBytes)
		replaced = bytes.Equal(text, before) && writeFile(path, after) == nil
		return nil
	})
	return replaced
}

// Sign validates a mesh.toml that was edited by hand in the operator's folder,
// and signs it as the next version. It refuses a change that would orphan what
// kits and stores hold. An unchanged manifest keeps its version.
// It also returns the version before the edit.
func Sign(dir string) (f *Folder, last *manifest.Manifest, err error) {
	if last, err = readManifest(filepath.Join(dir, signedFile), manifest.Parse); err != nil {
		return nil, nil, err
	}
	f = &Folder{Dir: dir, Manifest: last}
	if f.Key, err = readKey(filepath.Join(dir, keyFile)); err == nil {
		err = locked(dir, f.signEdit)
	}
	if err != nil {
		return nil, nil, err
	}
	return f, last, nil
}

func (f *Folder) signEdit() error {
	last, lastErr := readManifest(filepath.Join(f.Dir, signedFile), manifest.Parse)
	edited, err := readManifest(filepath.Join(f.Dir, manifestFile), manifest.ParseDraft)
	if err := cmp.Or(lastErr, err); err != nil {
		return err
	}
	if f.Manifest = last; manifest.Digest(edited) == manifest.Digest(last) {
		return nil
	}
	return f.publish(edited, func(next *manifest.Manifest) (*issue, error) {
		next.Version = max(next.Version, last.Version)
		if err := last.Permits(next); err != nil {
			return nil, fmt.Errorf("%w (%s holds the manifest as it was last signed)", err, filepath.Join(f.Dir, signedFile))
		}
		return nil, nil
	})
}
