// Package dataset reads a user's files and deals what it finds over nodes.
//
// [Load] turns images or tables into a [Set]. [Set.Split] gives each node a
// [View], the patch or the columns that it sees, and [Part.Readings] cuts that
// view out of the data. A view and the [Scene] travel in the manifest, so that
// a daemon turns live input into the very readings that it was trained on.
//
// The package only reads. It writes no file, opens no socket and knows nothing
// of meshes or methods. The same files and options always give the same set.
package dataset

import (
	"cmp"
	"fmt"
	"io/fs"

	"patchwork/learner"
)

const (
	// maxBytes caps the data of one set, both as unpacked and as decoded, at what a laptop can hold.
	maxBytes = 1 << 30
	// MaxClasses caps the classes of a target. Each is an output of the head.
	MaxClasses = 1000
)

// A Set is labelled data, in a training and a test part. A sample is a row
// number: Train's rows come first and Test's after them.
type Set struct {
	Scene       Scene
	Train, Test Part
	// Unsplit says that the files named no test rows, so Load chose them.
	Unsplit bool

	// Steps is the length of the window in a row of [LoadStations], else 0.
	Steps int

	whole    Part    // every row of an unsplit set: shuffled, or in time order
	groups   []group // the nodes, where Options.Nodes or a folder's files name them
	stations []Silo
	declared declared

	// What Describe tells the user, beyond the counts.
	time           string
	ignored, notes []string
}

// Load reads the images or tables that the options name.
func Load(options Options) (*Set, error) {
	return load(options, func(files []file) (*Set, error) {
		if tables := tablesOf(options.Path, options, files); len(tables) > 0 {
			return loadTables(options, tables)
		}
		return loadImages(options, files)
	})
}

// load checks the options, and has read make a set of the files that they name.
func load(options Options, read func([]file) (*Set, error)) (*Set, error) {
	zone, err := options.SceneZone()
	if err := cmp.Or(err, options.checkHints(), options.checkForecast(), checkTiming(options, false)); err != nil {
		return nil, err
	}
	files, err := list(options.Path)
	if err != nil {
		return nil, err
	}
	s, err := read(files)
	if err != nil {
		return nil, withOption(err)
	}
	s.Scene.Zone = zone
	return s, checkTiming(options, s.Scene.Image != nil)
}

// LoadFS reads the images in fsys, which messages call name.
func LoadFS(fsys fs.FS, name string) (*Set, error) {
	files, err := listFS(fsys, name)
	if err != nil {
		return nil, err
	}
	return loadImages(Options{Path: name}, files)
}

func (s *Set) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// A Part is rows of the whole scene, with their targets.
type Part struct {
	// Targets holds each row's class index or value; NaN is unknown.
	Targets []float32

	// rows has each row's place in the data below, which parts share. If it is
	// nil, the part is all of that data in order.
	rows []int

	shape  learner.Shape
	pixels []uint8 // row by row, for images

	columns []Column
	cells   [][]float32 // by column: a number or a category's index; NaN is missing
	// times has each sample's time in microseconds, if the table tells it.
	times []int64
	// If a sample is a window of several rows, waveforms has each column's values, of
	// which the fastest has about so many in a window.
	waveforms []waveform
	values    int
}

// Len returns the number of rows.
func (p Part) Len() int { return len(p.Targets) }

// Pick returns the given rows, in the given order. It copies only their targets.
func (p Part) Pick(rows []int) Part {
	picked := p
	picked.Targets, picked.rows = make([]float32, len(rows)), make([]int, len(rows))
	for i, row := range rows {
		picked.Targets[i], picked.rows[i] = p.Targets[row], p.place(row)
	}
	return picked
}

func (p Part) place(row int) int {
	if p.rows == nil {
		return row
	}
	return p.rows[row]
}
