// Package manifest defines a mesh's one description: its schema, the checks on
// it, and the operator's signature over it.
//
// The package opens no file or socket, and imports no learning protocol. The
// folders that hold a manifest belong to package kit.
package manifest

import (
	"patchwork/dataset"
	"patchwork/gossip/wire"
	"patchwork/learner/forecast"
)

// Manifest describes a mesh. It is immutable: a change is made on a
// [Manifest.Draft], and signed as a new version.
//
// A new key must be optional and zero by default, or the signatures of stored
// manifests would no longer hold.
type Manifest struct {
	Format    int       `toml:"format" comment:"The layout of this file."`
	Version   uint64    `toml:"version" comment:"Rises each time that the file is signed."`
	Mesh      string    `toml:"mesh" comment:"A random name that tells this mesh from every other."`
	Signature Signature `toml:"signature" comment:"Covers the values in this file, but not comments or layout."`
	// History has the revisions that this one was made from, starting at its origin.
	History []string `toml:"history,omitempty" comment:"The versions that this one was made from."`
	// SignedLabels is false in a mesh that was made in format 1, whose nodes may
	// hold labels from before labels were signed.
	SignedLabels bool `toml:"signed_labels,omitempty" comment:"Nodes refuse labels that bear no signature."`

	Seed     uint64 `toml:"seed" comment:"Seeds all training."`
	Topology string `toml:"topology" comment:"How the neighbours below were first chosen."`
	StoreMB  int    `toml:"store_mb" comment:"The cap on each node's stored predictions. The oldest go first."`

	Method Method        `toml:"method" comment:"How the mesh learns."`
	Scene  dataset.Scene `toml:"scene" comment:"What the nodes watch together, and what they say about it."`
	Rows   Rows          `toml:"rows" comment:"The rows in each kit's data file."`
	Live   *Live         `toml:"live,omitempty" comment:"How the mesh takes readings as they happen."`
	Pool   *Pool         `toml:"pool,omitempty" comment:"What nodes that hold different rows have in common."`

	Roster
}

// Rows counts the samples that the mesh was given in files.
type Rows struct {
	Train int64 `toml:"train"`
	Test  int64 `toml:"test"`
}

// Shape returns the size of one sample's parts in the mesh's records.
func (m *Manifest) Shape() wire.Shape {
	if f := m.Scene.Forecast; f != nil {
		sensors := m.Method.Latent / forecast.LatentBytes
		return wire.Shape{Latent: m.Method.Latent, Horizons: 1 + len(f.Ahead), Sensors: sensors}
	}
	return wire.Shape{Latent: m.Method.Latent, Outputs: m.Scene.Target.Task().Outputs()}
}
