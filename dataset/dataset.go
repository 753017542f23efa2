// Package dataset reads a user's files and deals what it finds over nodes.
//
// [Load] turns images or tables into a [Set]. [Set.Split] gives each node a
// [View], the patch or the columns that it sees, and [Part.Readings] cuts that
// view out of the data. A view and the [Scene] travel in the manifest, so that
// a daemon turns live input into the very readings that it was trained on.
//
// The package only reads. It writes no file, opens no socket and knows nothing
// of meshes or methods. The same files always give the same set.
package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"

	"patchwork/learner"
)

const (
	// MaxBytes caps the data of one set, both as unpacked and as decoded.
	MaxBytes = 1 << 30
	// MaxClasses caps the classes of a target.
	MaxClasses = 1000

	// testShare is the part of the data kept for testing when the files do not
	// say which rows those are.
	testShare = 0.2
)

// Options say where the data is and, for tables, how to read it. Each field
// is the command-line flag of the same name.
type Options struct {
	Path   string   // a file or folder; the flag is --data
	Test   string   // the test rows, if they are kept elsewhere
	Label  string   // the column to predict
	Time   string   // the column that orders the rows
	Task   string   // "classes", "value", or empty to infer it
	Nodes  []string // NAME=COLUMN,GLOB
	Ignore []string // columns or globs
}

// A Set is labelled data, in a training and a test part. A sample is a row
// number: Train's rows come first and Test's after them.
type Set struct {
	Scene       Scene
	Train, Test Part
	// Unsplit says that the files named no test rows, so Load chose them.
	Unsplit bool

	notes []string // what Describe should tell the user beyond the counts
}

// Load reads the images or tables that the options name.
func Load(options Options) (*Set, error) {
	if _, err := os.Stat(options.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q does not exist: give --data a file or folder of images or tables", options.Path)
	}
	files, err := list(options.Path)
	if err != nil {
		return nil, err
	}
	return loadImages(options, files)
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

	shape  learner.Shape
	pixels []uint8 // row by row, for images

	columns []Column
	cells   [][]float32 // by column: a number or a category's index; NaN is missing
}

// Len returns the number of rows.
func (p Part) Len() int { return len(p.Targets) }

// Pick returns a copy of the given rows, in the given order.
func (p Part) Pick(rows []int) Part {
	picked := Part{Targets: pick(p.Targets, 1, rows), shape: p.shape, columns: p.columns}
	if p.pixels != nil {
		picked.pixels = pick(p.pixels, size(p.shape), rows)
	}
	for _, column := range p.cells {
		picked.cells = append(picked.cells, pick(column, 1, rows))
	}
	return picked
}

func pick[T uint8 | int64 | float32](data []T, width int, rows []int) []T {
	picked := make([]T, 0, len(rows)*width)
	for _, row := range rows {
		picked = append(picked, data[row*width:][:width]...)
	}
	return picked
}

// size returns the number of values in an image.
func size(s learner.Shape) int { return s.Height * s.Width * s.Channels }

// shuffled returns 0..n-1 in an order that depends on n alone: the run's seed
// must not change which row a sample names.
func shuffled(n int) []int {
	return rand.New(rand.NewPCG(1, 2)).Perm(n)
}
