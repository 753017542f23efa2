package manifest

import (
	"slices"
	"testing"
)

func TestANodesNameStaysText(t *testing.T) {
	node := Node{Name: `north "gate" #2`}
	check(node.wire(0, "--input", []string{"command:read --id={node} now"}, (*Input).setSource))
	if got, want := node.Input.Command, []string{"read", `--id=north "gate" #2`, "now"}; !slices.Equal(got, want) {
		t.Errorf("the command is %q, want %q", got, want)
	}
	wantError(t, node.wire(0, "--input", []string{"mqtt://broker/in/{node}"}, (*Input).setSource), "cannot stand for {node}")
}
