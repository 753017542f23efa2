package manifest

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName caps a node's or a sink's name in bytes, so that FolderName stays
// within every file system's limit.
const MaxName = 80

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

func checkName(name string) error {
	switch {
	case name == "" || len(name) > MaxName:
		return fmt.Errorf("the name %q has %d bytes: use 1 to %d", name, len(name), MaxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %q has characters that cannot be shown: remove them", name)
	case name != strings.TrimSpace(name):
		return fmt.Errorf("the name %q starts or ends with a space: remove it", name)
	}
	return nil
}
