package kit

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// unsafeInFolder matches what some file system forbids or treats specially.
// The escape character is among them, so distinct names stay distinct.
var unsafeInFolder = regexp.MustCompile(`[%/\\<>:"|?*]|^\.|\.$|^(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// FolderName returns the name of the folder for a node or a sink: its own,
// with anything unsafe on Linux, macOS or Windows percent-encoded.
func FolderName(name string) string {
	return unsafeInFolder.ReplaceAllStringFunc(name, func(match string) string {
		return fmt.Sprintf("%%%02X%s", match[0], match[1:])
	})
}

// retiredName returns the name of a kit's folder once the kit is retired after a version.
func retiredName(folder string, version uint64) string { return fmt.Sprintf("%s-v%d", folder, version) }

// nameOfKit returns the name of the node or sink whose kit is the folder parent/folder.
func nameOfKit(parent, folder string) string {
	if i := strings.LastIndex(folder, "-v"); parent == retiredDir && i > 0 {
		folder = folder[:i]
	}
	name, _ := url.PathUnescape(folder) // It is empty if someone has renamed the folder.
	return cmp.Or(name, folder)
}
