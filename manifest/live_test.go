package manifest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
)

func initLive(t *testing.T, plan Plan) (*Folder, error) {
	t.Helper()
	set, err := dataset.Declare(dataset.Declaration{Nodes: []string{"hall=temp,door:open/shut", "desk=sound"}, Cameras: []string{"gate"}, Classes: []string{"empty,busy"}})
	if err != nil {
		t.Fatal(err)
	}
	return Init(filepath.Join(t.TempDir(), "mesh"), set, plan)
}

func TestWiringGivesEachNodeItsInput(t *testing.T) {
	folder, err := initLive(t, Plan{Wiring: Wiring{
		Inputs:  []string{"mqtt://broker/in/{node}/#", `gate=command:snap --mode=fast  "a b"`, "gate=http"},
		Publish: []string{"hall=mqtts://broker:9/out"}, Crops: []string{"gate=1,2,3,4"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for slot, want := range []string{
		"from mqtt://broker/in/hall/#, answers to mqtts://broker:9/out",
		"from mqtt://broker/in/desk/#",
		`from the command ["snap" "--mode=fast" "a b"] and POST to http://127.0.0.1:8402`,
	} {
		kit, err := OpenKit(folder.KitDir(slot))
		if err != nil {
			t.Fatal(err)
		}
		if got := kit.Manifest.Nodes[slot].Input.String(); got != want {
			t.Errorf("slot %d reads %s, want %s", slot, got, want)
		}
	}
}

func TestBadWiringIsRefusedWithItsCause(t *testing.T) {
	stdin := []string{"stdin"}
	for words, plan := range map[string]Plan{
		"no live readings":      {},
		"PATCHWORK_MQTT_USER":   {Wiring: Wiring{Inputs: []string{"mqtt://me:secret@broker/in"}}},
		"not an MQTT topic":     {Wiring: Wiring{Inputs: []string{"mqtt://broker"}}},
		"misplaced wildcard":    {Wiring: Wiring{Inputs: []string{"mqtt://broker/#/in"}}},
		"remove the wildcard":   {Wiring: Wiring{Inputs: stdin, Publish: []string{"mqtt://broker/#"}}},
		"its own answers":       {Wiring: Wiring{Inputs: []string{"mqtt://broker/+/{node}/#"}, Publish: []string{"mqtt://broker:1883/site/{node}/state"}}},
		"no node has that name": {Wiring: Wiring{Inputs: []string{"attic=stdin"}}},
		"is no source":          {Wiring: Wiring{Inputs: []string{"serial"}}},
		"name a program":        {Wiring: Wiring{Inputs: []string{"command:"}}},
		"no address to listen":  {Wiring: Wiring{Inputs: []string{"http://:80"}}},
		"no camera":             {Wiring: Wiring{Inputs: stdin, Crops: []string{"hall=0,0,1,1"}}},
		"the window is 1 ms":    {Wiring: Wiring{Inputs: stdin, Window: time.Millisecond}},
		"only relay":            {Wiring: Wiring{Inputs: stdin}, Method: Method{Name: "mvfl"}},
	} {
		if _, err := initLive(t, plan); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
}

func TestANodesNameStaysText(t *testing.T) {
	node := Node{Name: `north "gate" #2`}
	check(node.wire(0, "--input", []string{"command:read --id={node} now"}, (*Input).setSource))
	if got, want := node.Input.Command, []string{"read", `--id=north "gate" #2`, "now"}; !slices.Equal(got, want) {
		t.Errorf("the command is %q, want %q", got, want)
	}
	wantError(t, node.wire(0, "--input", []string{"mqtt://broker/in/{node}"}, (*Input).setSource), "cannot stand for {node}")
}
