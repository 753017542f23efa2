package dataset

import (
	"fmt"
	"strings"
	"testing"
)

func TestDeclareMixesCamerasAndColumns(t *testing.T) {
	set, err := Declare(Declaration{
		Nodes: []string{"hall=temp,door:open/shut"}, Cameras: []string{"gate"}, Image: "8x6x1", Task: "value",
	})
	if err != nil {
		t.Fatal(err)
	}
	names, views, _ := set.Split(0)
	got := fmt.Sprint(names, set.Scene.Blank(views[0]).Width, set.Scene.Blank(views[1]).Width)
	if got != "[hall gate] 3 48" {
		t.Errorf("names and widths are %s", got)
	}
}

func TestDeclareNamesWhatIsWrong(t *testing.T) {
	node, classes := []string{"hall=temp"}, []string{"a,b"}
	for words, d := range map[string]Declaration{
		"say what to predict": {Nodes: node, Classes: []string{"a,A"}},
		"has no classes":      {Nodes: node, Classes: classes, Task: "value"},
		"name the nodes":      {Classes: classes},
		"in full and once":    {Nodes: []string{"hall=S1_*"}, Classes: classes},
		"with categories":     {Nodes: []string{"hall=door:open"}, Classes: classes},
		"is not WIDTH":        {Cameras: []string{"gate"}, Image: "640x480", Classes: classes},
	} {
		if _, err := Declare(d); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
}
