package plural

import "testing"

func TestOnlyOneIsSingular(t *testing.T) {
	for got, want := range map[string]string{
		Of(0, "node"): "0 nodes", Of(1, "node"): "1 node", Of(int64(2), "class"): "2 classes",
		Pick(1, "has", "have"): "has",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
