// Package option lets a library's message name an option without knowing how
// its caller spells it.
//
// A library writes the option's name in backquotes, with an example of its
// value if that helps:
//
//	pass `label` with the column to predict, as in `label power`
//
// A Go caller reads that as the field of the same name. A command passes each
// message through [AsFlags] before it prints it. The convention is plain text,
// so it survives the wrapping of errors and also serves for notes.
//
// The package imports nothing of the project, and does no I/O.
package option

import (
	"regexp"
	"strings"
)

var mention = regexp.MustCompile("`([a-z][a-z-]*)( [^`\n]*)?`")

// AsFlags rewrites each option that text names as a command-line flag, so that
// `label power` becomes --label power. Backquoted text whose first word is no
// flag, such as a column of the user's, stays as it is.
func AsFlags(text string, isFlag func(name string) bool) string {
	return mention.ReplaceAllStringFunc(text, func(quoted string) string {
		parts := mention.FindStringSubmatch(quoted)
		if !isFlag(parts[1]) {
			return quoted
		}
		return "--" + parts[1] + parts[2]
	})
}

var (
	advice   = regexp.MustCompile(`"patchwork [a-z ]+ DIR\b`)
	bareWord = regexp.MustCompile(`^[\pL\pN_./:-]+$`)
)

// WithFolder replaces DIR in each quoted command that text advises, as in "patchwork up DIR".
// It quotes the folder's name if a shell would otherwise take it apart.
func WithFolder(text, dir string) string {
	if !bareWord.MatchString(dir) {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	return advice.ReplaceAllStringFunc(text, func(command string) string {
		return strings.TrimSuffix(command, "DIR") + dir
	})
}
