package kit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"patchwork/manifest"
)

// A change to the operator's folder takes these steps, under the folder's lock:
//
//  1. A new kit, if there is one, is written to the staging folder.
//  2. mesh.toml is replaced. From here on the change has happened.
//  3. mesh.signed.toml is replaced.
//  4. The staged kit moves into place, and the other kits get the new manifest.
//
// A command may be killed after any of them. lastSigned completes step 3, and
// updateKits completes step 4, or undoes step 1 if step 2 never came.

// newKit is a kit that a new version brings with it.
type newKit struct {
	key ed25519.PrivateKey
	// writeData writes a node's data file in a folder. It is nil for a sink.
	writeData func(dir string) error
}

// OpenOperator opens the operator's folder at the last version that was signed,
// even if mesh.toml has been edited since. It first does [Folder.Repair].
func OpenOperator(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	if !isOperators(dir) {
		// A folder of another kind fails in one of these, with the message that fits it.
		f, err := OpenFolder(dir)
		if err == nil {
			_, err = f.OperatorKey()
		}
		return nil, err
	}
	key, err := readKey(filepath.Join(dir, keyFile))
	if err != nil {
		return nil, err
	}
	f.Key = key
	return f, f.Repair()
}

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

// commit makes next the last signed version in place of last, which may be nil,
// and writes text as mesh.toml.
func (f *Folder) commit(last, next *manifest.Manifest, text []byte) error {
	if last != nil {
		if err := os.MkdirAll(filepath.Join(f.Dir, historyDir), 0o700); err != nil {
			return err
		}
		if err := writeFile(f.historyFile(last.Revision()), last.Marshal()); err != nil {
			return err
		}
	}
	if err := writeFile(filepath.Join(f.Dir, manifestFile), text); err != nil {
		return err
	}
	return writeFile(filepath.Join(f.Dir, signedFile), next.Marshal())
}

// Sign signs mesh.toml, as it was edited by hand, as the next version. It refuses
// a change that would orphan what kits and stores hold. If there is no edit and no
// retired key to add to the list, the version stays.
func (f *Folder) Sign() error {
	return f.change(func(bool) error {
		last, path := f.Manifest, filepath.Join(f.Dir, manifestFile)
		draft, err := readManifest(path, manifest.ParseDraft)
		if err != nil {
			return err
		}
		if err := last.CheckEdit(draft); err != nil {
			return fmt.Errorf("%w (%s holds the manifest as it was last signed)", err, filepath.Join(f.Dir, signedFile))
		}
		next, err := f.sign(draft, last)
		if err != nil {
			return err
		}
		if !last.SameSettings(next) || len(next.Retired) > len(last.Retired) {
			return f.publish(next, nil)
		}
		if current, err := readManifest(path, manifest.Parse); err == nil && current.ID() == last.ID() {
			return nil
		}
		return writeFile(path, last.Marshal()) // The edit touched only what signing sets.
	})
}

// amend signs and publishes the version that edit makes of the latest one.
func (f *Folder) amend(edit func(draft *manifest.Manifest) (*newKit, error)) error {
	return f.change(func(edited bool) error {
		if edited {
			return fmt.Errorf(`%s has an edit that is not signed: run "patchwork sign %s", or copy %s over it`,
				filepath.Join(f.Dir, manifestFile), f.Dir, signedFile)
		}
		draft := f.Manifest.Draft()
		kit, err := edit(draft)
		if err != nil {
			return err
		}
		next, err := f.sign(draft, f.Manifest)
		if err != nil {
			return err
		}
		return f.publish(next, kit)
	})
}

// change runs a change under the folder's lock, once the folder is repaired.
func (f *Folder) change(run func(edited bool) error) error {
	_, err := f.OperatorKey()
	if err := cmp.Or(err, f.Stale()); err != nil {
		return err
	}
	return locked(f.Dir, func() error {
		edited, err := f.repair()
		if err != nil {
			return err
		}
		return run(edited)
	})
}

// sign signs a draft as the successor of its parents, with every key that the folder knows to be retired.
func (f *Folder) sign(draft *manifest.Manifest, parents ...*manifest.Manifest) (*manifest.Manifest, error) {
	operator, err := f.OperatorKey()
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		draft.Retired = append(draft.Retired, f.unlistedRetirements(parent)...)
	}
	next, err := draft.Signed(operator, parents...)
	if err != nil {
		return nil, err
	}
	own := public(f.Key)
	if f.Manifest.Role(own) != manifest.Stranger && next.Role(own) == manifest.Stranger {
		return nil, errors.New("that would shut out this folder's own key, " +
			"without which it could not reach the mesh: revoke only other sinks")
	}
	return next, nil
}

// publish takes the four steps for a signed version, and its new kit if that is not nil.
func (f *Folder) publish(next *manifest.Manifest, kit *newKit) error {
	text := next.Marshal()
	if kit != nil {
		staging := filepath.Join(f.Dir, stagingDir)
		err := writeKit(staging, kit.key, text)
		if err == nil && kit.writeData != nil {
			err = kit.writeData(staging)
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(staging))
		}
	}
	if err := f.commit(f.Manifest, next, text); err != nil {
		return err
	}
	f.Manifest = next
	return f.updateKits()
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
