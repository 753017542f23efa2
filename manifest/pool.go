package manifest

import (
	"errors"
	"fmt"
	"slices"

	"patchwork/topology"
)

// Pool is what the nodes of a mesh split by rows must agree on before they can
// average a model. It is measured once, over all their training rows together.
type Pool struct {
	Steps        int       `toml:"steps,omitempty" comment:"The steps in a window of time."`
	Mean         []float32 `toml:"mean,omitempty" comment:"How each column is standardised."`
	Spread       []float32 `toml:"spread,omitempty"`
	TargetMean   float32   `toml:"target_mean,omitempty" comment:"The same for a numeric target."`
	TargetSpread float32   `toml:"target_spread,omitempty"`
	Variation    float64   `toml:"variation,omitempty" comment:"The target's sum of squares in all validation rows."`
}

// Silo counts one node's rows in a mesh split by rows. Train includes Held, the validation rows.
type Silo struct {
	Train int64 `toml:"train"`
	Held  int64 `toml:"held"`
	Test  int64 `toml:"test"`
}

// Silos returns the nodes that were dealt rows of their own, revoked or not.
func (r *Roster) Silos() (slots topology.Set) {
	for slot, node := range r.Nodes {
		if node.Silo != nil {
			slots.Add(slot)
		}
	}
	return slots
}

// SiloCounts returns the counts of the nodes that were dealt rows, which come before any added since.
func (r *Roster) SiloCounts() (silos []Silo) {
	for _, node := range r.Nodes {
		if node.Silo != nil {
			silos = append(silos, *node.Silo)
		}
	}
	return silos
}

func (m *Manifest) validateSilos() error {
	ownRows := m.Method.Traits().OwnRows
	if ownRows != (m.Pool != nil) || ownRows != (m.Nodes[0].Silo != nil) {
		return errors.New("a pool and silos go only with a split by rows: restore the lines that init wrote")
	}
	for _, node := range m.Nodes {
		if node.Silo != nil && (!ownRows || !node.Silo.within(m.Rows)) {
			return fmt.Errorf("node %q: its silo does not fit the mesh's rows: restore the line that init wrote",
				node.Name)
		}
	}
	return nil
}

func (s Silo) within(rows Rows) bool {
	return min(s.Held, s.Test) >= 0 && s.Held <= s.Train && s.Train <= rows.Train && s.Test <= rows.Test
}

func (m *Manifest) samePool(other *Manifest) bool {
	type table struct{ Pool *Pool } // Digest takes no nil.
	return Digest(table{m.Pool}) == Digest(table{other.Pool}) && slices.Equal(m.SiloCounts(), other.SiloCounts())
}
