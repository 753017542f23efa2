// Package build says which build of Patchwork is running.
package build

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by scripts/release.sh, through the linker.
var release string

// Version returns the release, or else the tag or commit that the go command
// stamped on this build, with the toolchain and the platform.
func Version() string {
	version := release
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(release, info.Main.Version)
	}
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
