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
	if !isOperators(dir) {
		_, err := OpenFolder(dir)
		return nil, cmp.Or(err, notOperators(dir))
	}
	key, err := readKey(filepath.Join(dir, keyFile))
	if err != nil {
		return nil, err
	}
	f := &Folder{Dir: dir, Key: key}
	return f, f.Repair()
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
		err = last.CarryColumns(draft)
		if err := cmp.Or(err, last.CheckEdit(draft)); err != nil {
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
