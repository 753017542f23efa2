package kit

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"patchwork/dataset"
	"patchwork/manifest"
)

// cutData writes a slot's own slice of the data in dir: its rows, if the set
// was dealt, and otherwise its view of all rows.
func cutData(m *manifest.Manifest, dir string, slot int, set *dataset.Set, dealt *Dealt) error {
	file, view := kitData(m, filepath.Join(dir, dataFile), slot), m.Nodes[slot].View.Original()
	if dealt != nil {
		return dealt.cutSilo(file, slot)
	}
	return file.write(set.Train.Targets, nil, set.Train.Chunks(view), set.Test.Chunks(view))
}

// provision writes the data file of a newcomer's slot in dir. It cuts the file from
// set if there is one. Otherwise a blind node gets only the labels, and any other
// gets a copy of the old kit's file.
func (f *Folder) provision(dir string, m *manifest.Manifest, slot int, set *dataset.Set) error {
	node := m.Nodes[slot]
	node.View = node.View.Original()
	fresh := kitData(m, filepath.Join(dir, dataFile), slot)
	if fresh.empty() {
		return nil
	}
	if set == nil && !node.Blind() {
		old := kitData(m, filepath.Join(f.kitDir(nodesDir, node.Name), dataFile), slot)
		old.fix = "put it back, or give `data` to cut it anew"
		return old.copyTo(fresh.path)
	}
	targets, err := f.labels().targets()
	if err != nil {
		return err
	}
	labels := targets[:m.Rows.Train]
	if set == nil {
		return fresh.write(labels, nil)
	}
	var dealt *Dealt
	if m.Method.Traits().OwnRows {
		dealt, err = redeal(m, set)
	}
	if dealt != nil {
		set = dealt.Set
	}
	if err := cmp.Or(err, checkSameData(m, set, labels, node.View)); err != nil {
		return fmt.Errorf("%w: give the files and options that the mesh was made from", err)
	}
	return cutData(m, dir, slot, set, dealt)
}

// checkSameData checks that a set's rows are the mesh's own samples, as far as the
// labels can tell, and that it has what a view sees.
func checkSameData(m *manifest.Manifest, set *dataset.Set, labels []float32, view dataset.View) error {
	same := func(a, b float32) bool { return cmp.Compare(a, b) == 0 } // Compare takes two NaNs for equal.
	switch rows := rowsOf(set); {
	case rows != m.Rows:
		return fmt.Errorf("the data has %d training and %d test rows, and the mesh %d and %d",
			rows.Train, rows.Test, m.Rows.Train, m.Rows.Test)
	case !slices.EqualFunc(set.Train.Targets, labels, same):
		return errors.New("the data's labels are not the mesh's, row for row")
	case view.Patch != nil && (set.Scene.Image == nil || *set.Scene.Image != *m.Scene.Image):
		return errors.New("the data's images are not the size of the mesh's")
	}
	for _, column := range view.Columns {
		equal := func(c dataset.Column) bool { return manifest.Digest(c) == manifest.Digest(column) }
		if !slices.ContainsFunc(set.Whole().Columns, equal) {
			return fmt.Errorf("the data lacks the column %q, or has other categories or codes for gaps in it",
				column.Name)
		}
	}
	return nil
}
