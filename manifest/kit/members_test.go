package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"patchwork/manifest"
	"patchwork/topology"
)

func TestAddABlindNode(t *testing.T) {
	f := newMesh(t)
	slot := must(f.AddNode(Newcomer{Host: Host{Name: "mast"}}))
	kit := must(Open(f.KitDir(slot)))
	node := kit.Manifest.Nodes[slot]
	got := fmt.Sprint(slot, node.Blind(), node.At, node.Addrs, kit.Manifest.Graph()[slot])
	if got != "4 true {0 2} [/ip4/127.0.0.1/tcp/4004] [2 3]" {
		t.Errorf("got %s", got)
	}
	_, r, targets, err := kit.Training()
	if err != nil || r.Width != 0 || !slices.Equal(targets, digits().Train.Targets) {
		t.Errorf("a blind node must hold the labels alone: %v", err)
	}
	if must(Open(f.KitDir(0))).Manifest.Version != 2 {
		t.Error("the other kits were not refreshed")
	}
}

func TestReplaceKeepsTheDataAndRetiresTheRest(t *testing.T) {
	f := newMesh(t)
	old := must(Open(f.KitDir(1)))
	check(os.WriteFile(filepath.Join(old.Dir, "store"), []byte("answers"), 0o600))
	before := snapshot(old.Dir)

	must(f.ReplaceNode(Newcomer{Host: Host{Name: "n01", Address: "10.0.0.9"}}))
	kit, after := must(Open(f.KitDir(1))), snapshot(f.KitDir(1))
	if kit.Slot != 1 || after["data"] != before["data"] || len(after) != 3 ||
		f.Manifest.Nodes[1].Addrs[0] != "/ip4/10.0.0.9/tcp/4001" {
		t.Errorf("the new kit has slot %d, %d files and the address %v",
			kit.Slot, len(after), f.Manifest.Nodes[1].Addrs)
	}
	if f.Manifest.Role(public(old.Key)) != manifest.Stranger ||
		!reflect.DeepEqual(snapshot(filepath.Join(f.Dir, "retired", "n01-v1")), before) {
		t.Error("the old kit must be shut out, and kept")
	}

	check(os.RemoveAll(f.KitDir(1)))
	_, err := f.ReplaceNode(Newcomer{Host: Host{Name: "n01"}})
	wantError(t, err, "is missing", "`data`")
	must(f.ReplaceNode(Newcomer{Host: Host{Name: "n01"}, Data: digits()}))
	if snapshot(f.KitDir(1))["data"] != before["data"] {
		t.Error("the data was not cut as before")
	}
}

func TestARevokedNameGetsItsSlotBack(t *testing.T) {
	f := newMesh(t)
	whole, key := f.Manifest.Graph(), must(Open(f.KitDir(2))).Key
	check(f.Revoke("n02"))
	m := f.Manifest
	if m.Role(public(key)) != manifest.Stranger || !m.Members().Equal(topology.SetOf(0, 1, 3)) ||
		fmt.Sprint(m.Graph()) != "[[1] [0 3] [] [1]]" {
		t.Errorf("n02 is still in %v", m.Graph())
	}
	_, err := Open(f.KitDir(2))
	wantError(t, err, "revoked")

	slot := must(f.AddNode(Newcomer{Host: Host{Name: "n02"}}))
	if slot != 2 || must(Open(f.KitDir(2))).Key.Equal(key) || !reflect.DeepEqual(f.Manifest.Graph(), whole) {
		t.Errorf("n02 came back in slot %d of %v", slot, f.Manifest.Graph())
	}
}

func TestASinkKitHoldsNoOtherKey(t *testing.T) {
	f := newMesh(t)
	check(f.AddSink("drone", true))
	drone := must(OpenFolder(f.SinkDir("drone")))
	if f.Manifest.Role(public(drone.Key)) != manifest.Reader || len(snapshot(drone.Dir)) != 2 ||
		must(drone.Truth()) != nil {
		t.Error("the kit must hold only a read-only key and the manifest")
	}
	wantError(t, drone.Revoke("n00"), "only the operator")
	check(f.Revoke("drone"))
	if f.Manifest.Role(public(drone.Key)) != manifest.Stranger {
		t.Error("the sink is still in")
	}
}

func TestARefusedChangeWritesNothing(t *testing.T) {
	f, shuffled := newMesh(t), *digits()
	shuffled.Train.Targets = slices.Sorted(slices.Values(shuffled.Train.Targets))
	before := snapshot(f.Dir)
	refusal := func(_ int, err error) error { return err }
	for want, err := range map[string]error{
		"already a node":   refusal(f.AddNode(Newcomer{Host: Host{Name: "n00"}})),
		"not another node": refusal(f.AddNode(Newcomer{Host: Host{Name: "x"}, Neighbours: []string{"y"}})),
		"no columns":       refusal(f.AddNode(Newcomer{Host: Host{Name: "x"}, Data: digits()})),
		"row for row":      refusal(f.ReplaceNode(Newcomer{Host: Host{Name: "n00"}, Data: &shuffled})),
		"nothing in the":   f.Revoke("n99"),
		"own key":          f.Revoke(homeSink),
		"already a sink":   f.AddSink(homeSink, false),
		"used twice":       f.AddSink("n00", false),
	} {
		wantError(t, err, want)
	}
	if !reflect.DeepEqual(snapshot(f.Dir), before) || f.Manifest.Version != 1 {
		t.Error("the folder changed")
	}
}

func TestConcurrentChangesAllLand(t *testing.T) {
	dir := newMesh(t).Dir
	var group sync.WaitGroup
	for i := range 4 {
		f := must(OpenFolder(dir))
		group.Go(func() { check(f.AddSink(fmt.Sprint("drone", i), false)) })
	}
	group.Wait()
	if m := must(OpenFolder(dir)).Manifest; m.Version != 5 || len(m.Sinks) != 5 {
		t.Errorf("version %d has %d sinks", m.Version, len(m.Sinks))
	}
}

func TestSign(t *testing.T) {
	f := newMesh(t)
	text := string(f.Manifest.Marshal())
	sign := func(old, edited string) (*Folder, error) {
		check(os.WriteFile(filepath.Join(f.Dir, manifestFile), []byte(strings.ReplaceAll(text, old, edited)), 0o600))
		signed := must(OpenOperator(f.Dir))
		return signed, signed.Sign()
	}
	for want, edit := range map[string][2]string{
		"method.latent":       {"latent = 8", "latent = 4"},
		`the view of "n00"`:   {"width = 14", "width = 13"},
		"slots are permanent": {"n03", "n3"},
		"rows":                {"test = 100", "test = 10"},
		"unknown key":         {"seed", "sead"},
	} {
		_, err := sign(edit[0], edit[1])
		wantError(t, err, want)
	}
	if must(sign("# ", "#")).Manifest.Version != 1 {
		t.Error("a new version for no change")
	}
	must(sign("tcp/4001", "tcp/5001"))
	if m := must(Open(f.KitDir(0))).Manifest; m.Version != 2 || m.Nodes[1].Port() != 5001 {
		t.Errorf("version %d has n01 at %v", m.Version, m.Nodes[1].Addrs)
	}
	if must(sign("store_mb = 256", "store_mb = 9")).Manifest.Version != 3 {
		t.Error("an edit of an old copy must still get the next version")
	}
}
