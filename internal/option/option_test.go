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
