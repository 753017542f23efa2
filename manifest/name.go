package manifest

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName caps a node's or a sink's name in bytes, so that its folder's name stays
// within every file system's limit.
const MaxName = 80

// CheckName says why a node or a sink cannot have this name, if it cannot.
func CheckName(name string) error {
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
