package daemon

import (
	"context"
	"crypto/ed25519"
	"fmt"

	"patchwork/gossip/wire"
	"patchwork/manifest"
)

// In the catalogue, a manifest's entry has [manifest.Manifest.Rank] as its version. A node that adopts one merges it
// with the manifest in force and publishes the result, which ranks at least as high as both. So all nodes that meet end
// with one manifest and every retirement.

// vetManifest admits a manifest that this mesh's operator signed. An entry that
// overstated its rank would keep every later manifest out of the catalogue.
func (d *daemon) vetManifest(entry *wire.Entry, body []byte) error {
	m, err := d.manifest.Load().ParseRelated(body)
	if err == nil && entry.Version > m.Rank() {
		err = fmt.Errorf("a manifest of rank %d was offered as rank %d", m.Rank(), entry.Version)
	}
	return err
}

// followManifest merges the catalogue's manifest with the one in force, in both directions.
func (d *daemon) followManifest() {
	theirs := d.manifest.Load()
	if entry := d.node.Held(wire.KindManifest, 0); entry != nil {
		body, err := d.node.Body(entry)
		if err == nil {
			theirs, err = theirs.ParseRelated(body)
		}
		if err != nil {
			d.log.Error("cannot read the new manifest", "cause", err)
			return
		}
	}
	d.mergeManifest(theirs)
}

// takeManifest merges a manifest that a sink brought, and returns once the kit has it.
func (d *daemon) takeManifest(ctx context.Context, body []byte) error {
	theirs, err := d.manifest.Load().ParseRelated(body)
	if err != nil {
		return err
	}
	err = d.do(ctx, func() error {
		d.mergeManifest(theirs)
		return nil
	})
	if err != nil {
		return err
	}
	return d.saveManifest()
}

// mergeManifest merges another manifest of this mesh with the one in force, and then obeys the result and passes it on.
// It waits for no disk before the node obeys.
func (d *daemon) mergeManifest(theirs *manifest.Manifest) {
	current := d.manifest.Load()
	key := d.kit.Key.Public().(ed25519.PublicKey)
	merged, next := current.MergeAs(key, theirs)
	if next.ID() != current.ID() {
		d.log.Info("following a new manifest", "version", next.Version, "id", next.ID())
		d.manifest.Store(next)
		d.saving.Go(func() { _ = d.saveManifest() }) // It logs a failure.
		if next.Role(key) != manifest.Member {
			d.revoked = 1
		} else {
			d.obey(next, current)
		}
	}
	entry := wire.Entry{Kind: wire.KindManifest, Version: merged.Rank()}
	if err := d.node.Publish(entry, merged.Marshal()); err != nil {
		d.log.Error("cannot pass the manifest on", "cause", err)
	}
}

// saveManifest writes the manifest in force to the kit. It waits for the disk, so the loop must not call it.
func (d *daemon) saveManifest() error {
	err := d.kit.Install(d.manifest.Load())
	if err != nil {
		err = fmt.Errorf("the node obeys the manifest, but cannot save it for its next start: %w", err)
		d.log.Error(err.Error())
	}
	return err
}
