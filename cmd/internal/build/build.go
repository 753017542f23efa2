// Package build says which build of Patchwork is running.
package build

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version returns the tag or commit that the go command stamped on this build,
// with the toolchain and the platform.
func Version() string {
	version := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
