package option_test

import (
	"testing"

	"patchwork/internal/option"
)

func TestAsFlags(t *testing.T) {
	isFlag := func(name string) bool { return name == "label" || name == "train-rate" }
	for text, want := range map[string]string{
		"pass `label`, or lower `train-rate`": "pass --label, or lower --train-rate",
		"as in `label \"a, b\"`":              `as in --label "a, b"`,
		"no column `wind speed`":              "no column `wind speed`",
	} {
		if got := option.AsFlags(text, isFlag); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAdviceNamesTheFolderAsAShellReadsIt(t *testing.T) {
	for dir, want := range map[string]string{"a/mesh": `a/mesh`, "Ann's $1": `'Ann'\''s $1'`} {
		got := option.WithFolder(`no DIR: run "patchwork sink eval DIR --json"`, dir)
		if got != `no DIR: run "patchwork sink eval `+want+` --json"` {
			t.Errorf("%s gives %s", dir, got)
		}
	}
}
