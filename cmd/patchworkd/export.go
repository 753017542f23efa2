package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"patchwork/daemon"
	"patchwork/daemon/live"
	"patchwork/dataset/table"
	"patchwork/internal/disk"
	"patchwork/internal/plural"
	"patchwork/internal/readings"
	"patchwork/manifest/kit"
)

// exportFile is the table in an export's folder. A camera's pictures lie beside it.
const exportFile = "readings.csv"

// export writes the readings that a node has recorded to a folder, with a row for each window.
func export(out io.Writer, dir, folder string) error {
	k, err := kit.Open(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, exportFile)
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("%s exists, and may have labels in it: export to another folder", path)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	samples, rows, err := live.Snapshot(k, filepath.Join(dir, daemon.StoreDir), folder)
	if err != nil {
		return err
	}
	if len(samples) == 0 {
		return errors.New("the node has recorded no readings yet: see what its inputs bring with --test")
	}
	view, header := k.Manifest.Nodes[k.Slot].View, []string{"time"}
	for _, column := range view.Columns {
		header = append(header, table.Inert(column.Name))
	}
	if rows.IsImage() {
		header = append(header, "picture")
	}
	lines := [][]string{header}
	for i, sample := range samples {
		line := []string{time.UnixMilli(sample).In(k.Manifest.Scene.Location()).Format(time.RFC3339Nano)}
		if rows.IsImage() {
			line = append(line, fmt.Sprintf("%d.png", sample))
			if err := writePicture(filepath.Join(folder, line[1]), rows.Slice(i, i+1)); err != nil {
				return err
			}
		}
		for _, cell := range view.Cells(rows.Slice(i, i+1)) {
			line = append(line, table.Inert(cell))
		}
		lines = append(lines, line)
	}
	var text bytes.Buffer
	if err := cmp.Or(csv.NewWriter(&text).WriteAll(lines), disk.Write(path, &text)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s has %s. Add a column named label, and give it to \"patchwork sink label\".\n",
		path, plural.Of(len(samples), "window"))
	return err
}

// writePicture saves a reading of grey or colour pixels.
func writePicture(path string, r readings.Readings) error {
	picture := image.NewRGBA(image.Rect(0, 0, r.Shape.Width, r.Shape.Height))
	for i := range r.Shape.Width * r.Shape.Height {
		pixel := r.Pixels[i*r.Shape.Channels:][:r.Shape.Channels]
		for channel := range 3 {
			picture.Pix[4*i+channel] = pixel[min(channel, len(pixel)-1)]
		}
		picture.Pix[4*i+3] = math.MaxUint8
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o600)
}
