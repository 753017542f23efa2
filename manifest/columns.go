package manifest

import (
	"errors"
	"fmt"
	"slices"

	"patchwork/dataset"
)

// CarryColumns completes a hand-edited draft in which nodes have gained or lost columns. A new column is marked as
// added, and one that has been deleted comes back marked as removed. See [dataset.Column].
func (m *Manifest) CarryColumns(draft *Manifest) error {
	for slot, node := range m.Nodes {
		if slot >= len(draft.Nodes) || draft.Nodes[slot].Name != node.Name {
			return nil // CheckEdit refuses the draft.
		}
		view := &draft.Nodes[slot].View
		if Digest(*view) == Digest(node.View) {
			continue
		}
		columns, err := carryColumns(node.View.Columns, view.Columns)
		switch {
		case m.Live == nil:
			err = fmt.Errorf("it is fixed, because %w", ErrNotLive)
		case m.Scene.Forecast != nil:
			err = errors.New(`it is fixed, because stored forecasts name columns by their place: ` +
				`undo the change, and give a new sensor a node of its own with "patchwork node add"`)
		}
		if err != nil {
			return fmt.Errorf("the view of %q: %w", node.Name, err)
		}
		view.Columns = columns
	}
	return nil
}

func carryColumns(old, edited []dataset.Column) ([]dataset.Column, error) {
	columns := slices.Clone(old)
	for i := range columns {
		columns[i].Removed = true
	}
	last := -1
	for _, column := range edited {
		place := slices.IndexFunc(columns, func(c dataset.Column) bool { return c.Name == column.Name })
		if place < 0 {
			place, column.Added = len(columns), true
			columns = append(columns, column)
		}
		switch {
		case place <= last:
			return nil, fmt.Errorf("stored readings depend on the order of its columns: "+
				"keep %q once and in its place, and add new columns at the end", column.Name)
		case !slices.Equal(column.Categories, columns[place].Categories):
			return nil, fmt.Errorf("stored readings depend on the categories of %q: "+
				"undo that, or remove the column and add one with another name", column.Name)
		case !slices.Equal(column.Missing, columns[place].Missing):
			return nil, fmt.Errorf("stored readings depend on the codes for gaps in %q: undo that", column.Name)
		}
		last, columns[place].Removed = place, column.Removed
	}
	isRead := func(c dataset.Column) bool { return !c.Removed }
	if len(columns) > 0 && !slices.ContainsFunc(columns, isRead) {
		return nil, errors.New(`it would have no column left: keep one, or use "patchwork node revoke"`)
	}
	return columns, nil
}
