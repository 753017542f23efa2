package kit

import (
	"fmt"
	"os"
	"path/filepath"

	"patchwork/manifest"
)

// Repair completes a change that a killed command left unfinished, and brings the
// kits in the operator's folder up to date. In any other folder it does nothing.
func (f *Folder) Repair() error {
	if !isOperators(f.Dir) {
		return nil
	}
	return locked(f.Dir, func() error {
		_, err := f.repair()
		return err
	})
}

// repair is Repair under the lock. It also reports whether mesh.toml has been edited.
func (f *Folder) repair() (edited bool, err error) {
	last, edited, err := f.lastSigned()
	if err != nil {
		return false, err
	}
	f.Manifest = last
	return edited, f.updateKits()
}

// lastSigned returns the folder's latest signed manifest, and whether mesh.toml
// is anything else. The caller holds the lock.
func (f *Folder) lastSigned() (last *manifest.Manifest, edited bool, err error) {
	last, err = readManifest(filepath.Join(f.Dir, signedFile), manifest.Parse)
	current, _ := readManifest(filepath.Join(f.Dir, manifestFile), manifest.Parse) // An edit does not verify.
	switch {
	case current == nil:
		return last, true, err
	case last == nil:
	case last.CheckSameMesh(current) != nil || !current.Follows(last):
		return last, true, nil
	case current.ID() == last.ID():
		return last, false, nil
	default:
		current = current.WithRetirementsOf(last)
	}
	return current, false, f.commit(last, current, current.Marshal())
}

// updateKits puts a staged kit in its place, and gives every kit the folder's manifest.
func (f *Folder) updateKits() error {
	if err := f.placeStagedKit(); err != nil {
		return fmt.Errorf(`version %d is signed, but its new kit is not in place: %w: `+
			`mend that, and run "patchwork sign %s"`, f.Manifest.Version, err, f.Dir)
	}
	// Nearly all kits hold one and the same text, which is parsed only once.
	replacements := map[string][]byte{}
	for _, dir := range f.kitDirs() {
		// A kit that is absent, damaged or of another mesh is passed over. One that
		// works gets the manifest by gossip in any case.
		_ = locked(dir, func() error {
			path := filepath.Join(dir, manifestFile)
			text, err := readFile(path, manifest.MaxBytes)
			if err != nil {
				return err
			}
			replacement, known := replacements[string(text)]
			if !known {
				replacement = f.replacementFor(text)
				replacements[string(text)] = replacement
			}
			if replacement == nil {
				return nil
			}
			return writeFile(path, replacement)
		})
	}
	return nil
}

// replacementFor returns what a kit that holds this text should hold instead, or nil.
func (f *Folder) replacementFor(text []byte) []byte {
	held, err := f.Manifest.ParseRelated(text)
	if err != nil {
		return nil
	}
	merged, _ := held.Merge(f.Manifest) // They are of one mesh.
	if merged.ID() == held.ID() {
		return nil
	}
	return merged.Marshal()
}

// kitDirs returns where the folder keeps the kit of each node and sink, by the kit's public key.
func (f *Folder) kitDirs() map[string]string {
	dirs := map[string]string{}
	for slot, node := range f.Manifest.Nodes {
		dirs[string(node.Key)] = f.KitDir(slot)
	}
	for _, sink := range f.Manifest.Sinks {
		dirs[string(sink.Key)] = f.SinkDir(sink.Name)
	}
	return dirs
}

// placeStagedKit moves the staged kit to its place if the manifest lists its key,
// and otherwise deletes it. A kit that was in that place is retired, never deleted.
func (f *Folder) placeStagedKit() error {
	staging := filepath.Join(f.Dir, stagingDir)
	key, err := readKey(filepath.Join(staging, keyFile))
	if err != nil {
		return os.RemoveAll(staging)
	}
	dir, listed := f.kitDirs()[string(public(key))]
	if !listed {
		return os.RemoveAll(staging)
	}
	if exists(dir) {
		retired := filepath.Join(f.Dir, retiredDir, retiredName(filepath.Base(dir), f.Manifest.Version-1))
		if err := move(dir, retired); err != nil {
			return err
		}
	}
	return move(staging, dir)
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}
