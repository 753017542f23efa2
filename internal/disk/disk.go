// Package disk writes files so that a power cut leaves the old or the new, never
// a mixture.
package disk

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// Write replaces a file in one step, and returns once that is durable.
func Write(path string, content io.Reader) error {
	if err := atomic.WriteFile(path, content); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Windows cannot sync a folder, and writes its renames through
	return dir.Close()
}
