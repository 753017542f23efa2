package dataset

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"patchwork/dataset/internal/unzip"
)

const (
	// maxFiles caps the files in a folder or tar, so that a path to the wrong place
	// fails soon.
	maxFiles = 1 << 20
	// maxDepth is how deep folders are searched. It also ends loops of links.
	maxDepth = 6
)

// A file is one in a folder or a tar; the readers need not know which.
type file struct {
	name string // for messages: the path that the user knows it by
	path string // below the user's folder, with slashes; a tar counts as a folder
	open func() (io.ReadCloser, error)
}

// list returns the files at or below root, with tars unpacked.
func list(root string) ([]file, error) {
	info, err := os.Stat(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q does not exist: give the path of a file or folder of images or tables", root)
	}
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return listFS(os.DirFS(root), root)
	}
	open := func() (io.ReadCloser, error) { return os.Open(root) }
	return unpack([]file{{name: root, path: filepath.Base(root), open: open}})
}

func listFS(fsys fs.FS, root string) ([]file, error) {
	var files []file
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		entries, err := fs.ReadDir(fsys, folders[0])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
		for _, entry := range entries {
			at := path.Join(folders[0], entry.Name())
			kind := entry.Type()
			if kind&fs.ModeSymlink != 0 {
				if info, err := fs.Stat(fsys, at); err == nil {
					kind = info.Mode()
				}
			}
			switch {
			case hidden(at):
			case !kind.IsDir():
				open := func() (io.ReadCloser, error) { return fsys.Open(at) }
				files = append(files, file{name: filepath.Join(root, at), path: at, open: open})
			case strings.Count(at, "/") < maxDepth:
				folders = append(folders, at)
			}
		}
		if len(files)+len(folders) > maxFiles {
			return nil, fmt.Errorf("%s holds more than %d files: give `data` the data's own folder", root, maxFiles)
		}
	}
	return unpack(files)
}

// hidden reports whether a path is the litter of an operating system or a spreadsheet.
func hidden(at string) bool {
	return slices.ContainsFunc(strings.Split(at, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || strings.HasPrefix(part, "~$") || part == "__MACOSX"
	})
}

// unpack replaces each tar by its files, and sorts the result. A tar beside
// its unpacked contents, as a download leaves it, is skipped.
func unpack(files []file) ([]file, error) {
	isTar := func(f file) bool { return f.ext() == ".tar" || f.ext() == ".tgz" }
	tars := filter(files, isTar)
	files = slices.DeleteFunc(files, isTar)
	loose := make(map[string]bool, len(files))
	for _, f := range files {
		loose[f.path] = true
	}
	contents := make([][]file, len(tars))
	err := each(len(tars), func(i int) (err error) {
		contents[i], err = untar(tars[i], loose)
		return err
	})
	files = append(files, slices.Concat(contents...)...)
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.path, b.path) })
	return files, err
}

func untar(archive file, loose map[string]bool) ([]file, error) {
	data, err := archive.read()
	if err != nil {
		return nil, err
	}
	var files []file
	stream := bytes.NewReader(data)
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err == nil && header.Size > int64(stream.Len()) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, archive.damaged(err)
		}
		at := path.Clean(header.Name)
		if header.Typeflag != tar.TypeReg || hidden(at) || loose[path.Join(path.Dir(archive.path), at)] {
			continue
		}
		if len(files) == maxFiles {
			return nil, fmt.Errorf("%s holds more than %d files: use a part of it", archive.name, maxFiles)
		}
		content := data[len(data)-stream.Len():][:header.Size]
		files = append(files, file{
			name: at + " in " + archive.name,
			path: archive.path + "/" + at,
			open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		})
	}
}

// base returns the file's own name in lower case, less any ".gz".
func (f file) base() string { return strings.TrimSuffix(strings.ToLower(path.Base(f.path)), ".gz") }

func (f file) ext() string { return path.Ext(f.base()) }

// read returns the file's contents, unzipped.
func (f file) read() ([]byte, error) {
	stream, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	defer func() { _ = stream.Close() }()
	data, err := unzip.ReadAll(stream, maxBytes)
	switch {
	case errors.Is(err, unzip.ErrTooLarge):
		return nil, tooLarge(f.name)
	case err != nil:
		return nil, f.damaged(err)
	}
	return data, nil
}

func (f file) damaged(cause error) error {
	return fmt.Errorf("%s is truncated or damaged (%w): download or copy it again", f.name, cause)
}

func tooLarge(what string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB: use a part of the data", what, maxBytes>>20)
}

// filter returns a copy of items with only those that pass a test.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
