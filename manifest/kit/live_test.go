package kit

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"patchwork/dataset"
	"patchwork/manifest"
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
	folder, err := initLive(t, Plan{Wiring: manifest.Wiring{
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
		kit, err := Open(folder.KitDir(slot))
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
		"PATCHWORK_MQTT_USER":   {Wiring: manifest.Wiring{Inputs: []string{"mqtt://me:secret@broker/in"}}},
		"not an MQTT topic":     {Wiring: manifest.Wiring{Inputs: []string{"mqtt://broker"}}},
		"misplaced wildcard":    {Wiring: manifest.Wiring{Inputs: []string{"mqtt://broker/#/in"}}},
		"remove the wildcard":   {Wiring: manifest.Wiring{Inputs: stdin, Publish: []string{"mqtt://broker/#"}}},
		"its own answers":       {Wiring: manifest.Wiring{Inputs: []string{"mqtt://broker/+/{node}/#"}, Publish: []string{"mqtt://broker:1883/site/{node}/state"}}},
		"no node has that name": {Wiring: manifest.Wiring{Inputs: []string{"attic=stdin"}}},
		"is no source":          {Wiring: manifest.Wiring{Inputs: []string{"serial"}}},
		"name a program":        {Wiring: manifest.Wiring{Inputs: []string{"command:"}}},
		"no address to listen":  {Wiring: manifest.Wiring{Inputs: []string{"http://:80"}}},
		"no camera":             {Wiring: manifest.Wiring{Inputs: stdin, Crops: []string{"hall=0,0,1,1"}}},
		"the window is 1 ms":    {Wiring: manifest.Wiring{Inputs: stdin, Window: time.Millisecond}},
		"only relay":            {Wiring: manifest.Wiring{Inputs: stdin}, Method: manifest.Method{Name: "mvfl"}},
	} {
		if _, err := initLive(t, plan); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
}
