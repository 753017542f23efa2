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
	set, err := dataset.Declare(dataset.Declaration{
		Nodes:   []string{"hall=temp,door:open/shut", "desk=sound"},
		Cameras: []string{"gate"},
		Classes: []string{"empty,busy"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return Init(filepath.Join(t.TempDir(), "mesh"), set, plan)
}

func TestWiringGivesEachNodeItsInput(t *testing.T) {
	folder, err := initLive(t, Plan{Wiring: manifest.Wiring{
		Inputs: []string{
			"mqtt://broker/in/{node}/#", "mqtt://other/{node}", `gate=command:snap --mode=fast  "a b"`, "gate=http",
		},
		Fields:  []string{"temp={node}/t1", "desk=time=none"},
		Publish: []string{"hall=mqtts://b:9/out"},
		Crops:   []string{"gate=1,2,3,4"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for slot, want := range []string{
		`from mqtt://broker/in/hall/# and mqtt://other/hall, temp at "hall/t1", answers to mqtts://b:9/out`,
		`from mqtt://broker/in/desk/# and mqtt://other/desk, time at "none"`,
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
	for words, wiring := range map[string]manifest.Wiring{
		"no live readings":        {},
		"PATCHWORK_MQTT_USER":     {Inputs: []string{"mqtt://me:secret@broker/in"}},
		"not an MQTT topic":       {Inputs: []string{"mqtt://broker/in", "mqtt://broker"}},
		"misplaced wildcard":      {Inputs: []string{"mqtt://broker/#/in"}},
		"remove the wildcard":     {Inputs: stdin, Publish: []string{"mqtt://broker/#"}},
		"its own answers":         {Inputs: []string{"mqtt://b/+/{node}/#"}, Publish: []string{"mqtt://B:1883/a/hall"}},
		"no node has that name":   {Inputs: []string{"attic=stdin"}},
		"is no source":            {Inputs: []string{"serial"}},
		"name a program":          {Inputs: []string{"command:"}},
		"no address to listen":    {Inputs: []string{"http://:80"}},
		"give http once":          {Inputs: []string{"http", "http"}},
		"no node has that column": {Inputs: stdin, Fields: []string{"light=lux"}},
		"and a path":              {Inputs: stdin, Fields: []string{"temp"}},
		"no camera":               {Inputs: stdin, Crops: []string{"hall=0,0,1,1"}},
		"the window is 1 ms":      {Inputs: stdin, Window: time.Millisecond},
	} {
		_, err := initLive(t, Plan{Wiring: wiring})
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
	_, err := initLive(t, Plan{Wiring: manifest.Wiring{Inputs: stdin}, Method: manifest.Method{Name: "mvfl"}})
	if err == nil || !strings.Contains(err.Error(), "only relay") {
		t.Errorf("a lockstep mesh with an input gave %v", err)
	}
}
