package dataset

import (
	"patchwork/learner"
	"patchwork/topology"
)

// Original returns the view as it was when its node's kit was made.
func (v View) Original() View {
	original := View{Patch: v.Patch}
	for _, column := range v.Columns {
		if !column.Added {
			column.Removed = false
			original.Columns = append(original.Columns, column)
		}
	}
	return original
}

// Removed returns the places, among a reading's levels, of the columns that have been removed.
func (v View) Removed() (places topology.Set) {
	place := 0
	for _, column := range v.Columns {
		for range column.width() {
			if column.Removed {
				places.Add(place)
			}
			place++
		}
	}
	return places
}

// Conform returns readings from any time in a view's life as it reads them now. A column that has been added since,
// or removed, is missing.
func (v View) Conform(r learner.Readings) learner.Readings {
	return r.WithColumns(v.width(), v.Removed().Has)
}
