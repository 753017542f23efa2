package kit

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"patchwork/manifest"
)

// Pack writes a node's or a sink's kit as a tar.gz of one folder: its key, the
// latest manifest and its data, but nothing that it has stored or logged.
func (f *Folder) Pack(w io.Writer, name string) error {
	dir, err := f.checkedKit(name)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	folder := tar.Header{Name: FolderName(name) + "/", Mode: 0o700, ModTime: time.Now().Truncate(time.Second)}
	if err := archive.WriteHeader(&folder); err != nil {
		return err
	}
	files := []string{filepath.Join(dir, keyFile), filepath.Join(f.Dir, manifestFile), filepath.Join(dir, dataFile)}
	for _, file := range files {
		// The kit was checked, so a file that is absent is one that it does not need.
		if err := packFile(archive, folder, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packFile(archive *tar.Writer, folder tar.Header, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := tar.Header{Name: path.Join(folder.Name, info.Name()), Mode: 0o600, Size: info.Size()}
	header.ModTime = folder.ModTime
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// checkedKit returns the folder of a kit that will work on its device.
func (f *Folder) checkedKit(name string) (string, error) {
	if slot, ok := f.Manifest.Slot(name); ok {
		_, err := Open(f.KitDir(slot))
		return f.KitDir(slot), err
	}
	switch sink := slices.IndexFunc(f.Manifest.Sinks, func(s manifest.Sink) bool { return s.Name == name }); {
	case sink < 0:
		return "", unknown(f.Manifest, name)
	case f.Manifest.Sinks[sink].Key.Is(public(f.Key)):
		return "", errors.New(`this folder's own key stays here: make another sink with "patchwork sink add"`)
	}
	_, err := OpenFolder(f.SinkDir(name))
	return f.SinkDir(name), err
}
