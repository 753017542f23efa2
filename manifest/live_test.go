package manifest

import (
	"slices"
	"testing"
)

func TestANodesNameStaysText(t *testing.T) {
	node := Node{Name: `north "gate" #2`}
	check(node.SetSources(0, []string{"command:read --id={node} now"}))
	if got, want := node.Input.Command, []string{"read", `--id=north "gate" #2`, "now"}; !slices.Equal(got, want) {
		t.Errorf("the command is %q, want %q", got, want)
	}
	wantError(t, node.SetSources(0, []string{"mqtt://broker/in/{node}"}), "cannot stand for {node}")
}

func TestWhichTopicsAFilterCovers(t *testing.T) {
	for _, c := range []struct {
		filter, topic  string
		covered, exact bool
	}{
		{"hall", "hall", true, true},
		{"hall", "hall/temp", false, false},
		{"hall/#", "hall", true, true},
		{"hall/#", "hall/sensor/temp", true, false},
		{"hall/#", "hallway", false, false},
		{"hall/+", "hall", false, false},
		{"+/temp", "hall/temp", true, false},
		{"+/temp", "hall/temp/set", false, false},
		{"$share/group/hall/temp", "hall/temp", true, true},
	} {
		if covered, exact := (Topic{Filter: c.filter}).Covers(c.topic); covered != c.covered || exact != c.exact {
			t.Errorf("%+v: got %t and %t", c, covered, exact)
		}
	}
}
