package kit

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"patchwork/manifest"
)

// Knows reports whether the manifest with that ID has nothing new for the folder.
func (f *Folder) Knows(id string) bool {
	m := f.Manifest
	return id == m.ID() || id == m.Revision() || slices.Contains(m.History, id) || f.installed[id]
}

// Install takes in a manifest that a node holds. Folder.Manifest is up to date
// afterwards, even if the disk fails.
//
// A sink's kit merges it as a node would. The operator's folder adopts it only if
// that loses nothing. Otherwise the folder stays as it is on disk and is
// [Folder.Stale], and Folder.Manifest becomes the mesh's with the folder's
// retirements attached. So a stale folder delivers its revocations, and nothing else.
func (f *Folder) Install(theirs *manifest.Manifest) error {
	merged, err := f.Manifest.Merge(theirs)
	if err != nil {
		return err
	}
	if f.installed == nil {
		f.installed = map[string]bool{}
	}
	f.installed[theirs.ID()] = true
	if !isOperators(f.Dir) {
		f.Manifest = merged
		return install(f.Dir, merged)
	}
	err = locked(f.Dir, func() error { return f.adopt(theirs) })
	if err != nil {
		f.Manifest = merged
	}
	return err
}

// adopt is Install for the operator's folder. The caller holds the lock.
func (f *Folder) adopt(theirs *manifest.Manifest) error {
	last, edited, err := f.lastSigned()
	if err != nil {
		return err
	}
	if f.ahead != nil {
		if last.Follows(theirs) {
			theirs = f.ahead.WithRetirementsOf(theirs)
		}
		theirs, _ = f.ahead.Merge(theirs) // They are of one mesh.
	}
	next, ok := f.fastForward(last, theirs)
	if !ok || (edited && next.ID() != last.ID()) {
		f.ahead, f.Manifest = next, next
		return nil
	}
	f.ahead, f.Manifest = nil, next
	if next.ID() == last.ID() {
		return nil
	}
	return f.commit(last, next, next.Marshal())
}

// fastForward returns the later of two manifests of one lineage, with the retirements
// of both. For rivals it returns theirs with the retirements of both, and false.
func (f *Folder) fastForward(last, theirs *manifest.Manifest) (*manifest.Manifest, bool) {
	if last.Follows(theirs) {
		return last.WithRetirementsOf(theirs), true
	}
	// Follows must guess for format 1. A key that comes back shows that the guess is wrong.
	readmits := slices.ContainsFunc(f.unlistedRetirements(last), func(r manifest.Retirement) bool {
		return theirs.Role(r.Key.Public()) != manifest.Stranger
	})
	return theirs.WithRetirementsOf(last), theirs.Follows(last) && !readmits
}

// Stale returns an error if [Folder.Install] has met a manifest that the operator's
// folder cannot adopt without [Folder.Sync].
func (f *Folder) Stale() error {
	if f.ahead == nil {
		return nil
	}
	return fmt.Errorf("%[1]s is out of date: the mesh has a version %[2]d, with changes from another copy of it: "+
		`run "patchwork sync %[1]s", which keeps the changes of both`, f.Dir, f.ahead.Version)
}

// Synced says what [Folder.Sync] did.
type Synced struct {
	// Signed is whether it signed a version that joins the folder's changes and the mesh's.
	Signed bool
	// Edited is whether mesh.toml has an edit that is still to be signed.
	Edited bool
	// Lost names the changes that had to give way.
	Lost []string
	// Backup is a copy of mesh.toml as it was, if anything is lost.
	Backup string
}

// Sync brings a stale folder up to the manifest that [Folder.Install] met. Changes
// that the folder has signed are signed again on top of the mesh's. An unsigned edit
// is made again in the new mesh.toml, and stays unsigned.
func (f *Folder) Sync() (synced Synced, err error) {
	err = locked(f.Dir, func() error {
		last, _, err := f.lastSigned()
		if err != nil {
			return err
		}
		edit, err := readManifest(filepath.Join(f.Dir, manifestFile), manifest.ParseDraft)
		if err != nil {
			return err
		}
		synced.Edited = !last.SameSettings(edit)
		if f.ahead == nil {
			return nil
		}
		next, ok := f.fastForward(last, f.ahead)
		if !ok {
			var draft *manifest.Manifest
			draft, synced.Lost = manifest.Rebase(f.commonAncestor(last, f.ahead), last, f.ahead)
			next, err = f.sign(draft, f.ahead, last)
			if err != nil {
				return err
			}
			synced.Signed = true
		}

		draft, lost := manifest.Rebase(last, edit, next)
		synced.Edited, synced.Lost = !next.SameSettings(draft), append(synced.Lost, lost...)
		if len(synced.Lost) > 0 {
			synced.Backup = filepath.Join(f.Dir, beforeSyncFile)
			if err := writeFile(synced.Backup, edit.Marshal()); err != nil {
				return err
			}
		}
		if err := f.commit(last, next, draft.Marshal()); err != nil {
			return err
		}
		f.ahead, f.Manifest = nil, next
		return f.updateKits()
	})
	return synced, err
}

// commonAncestor returns the latest manifest in the folder's history that theirs follows, or nil.
func (f *Folder) commonAncestor(last, theirs *manifest.Manifest) *manifest.Manifest {
	for _, revision := range slices.Backward(last.History) {
		ancestor, err := readManifest(f.historyFile(revision), last.ParseRelated)
		if err == nil && theirs.Follows(ancestor) {
			return ancestor
		}
	}
	return nil
}

func (f *Folder) historyFile(revision string) string {
	return filepath.Join(f.Dir, historyDir, FolderName(revision)+".toml")
}

// unlistedRetirements returns the keys that the folder knows to be retired, and that
// m does not list so. Format 1 kept no list, but it kept a revoked node's key, a
// revoked sink's kit and a replaced node's kit.
func (f *Folder) unlistedRetirements(m *manifest.Manifest) []manifest.Retirement {
	var found []manifest.Retirement
	unlisted := func(key ed25519.PublicKey) bool {
		_, listed := m.RetirementOf(key)
		return !listed && m.Role(key) == manifest.Stranger
	}
	for _, node := range m.Nodes {
		if unlisted(node.Key.Public()) {
			found = append(found, manifest.Retirement{Name: node.Name, Key: node.Key})
		}
	}
	for _, parent := range []string{sinksDir, retiredDir} {
		entries, _ := os.ReadDir(filepath.Join(f.Dir, parent)) // The folder may have no such kit.
		for _, entry := range entries {
			dir := filepath.Join(f.Dir, parent, entry.Name())
			key, err := readKey(filepath.Join(dir, keyFile))
			if err != nil || !unlisted(public(key)) {
				continue
			}
			// A kit that is later than m may have a key that m has yet to hear of.
			held, err := readManifest(filepath.Join(dir, manifestFile), m.ParseRelated)
			if err == nil && m.Follows(held) {
				name := nameOfKit(parent, entry.Name())
				found = append(found, manifest.Retirement{Name: name, Key: manifest.Key(public(key))})
			}
		}
	}
	return found
}
