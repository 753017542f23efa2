package kit

import (
	"fmt"
	"regexp"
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
