package kit

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"patchwork/dataset"
	"patchwork/dataset/sample"
	"patchwork/manifest"
	"patchwork/topology"
)

// digits is small, yet a kit of it spans several blocks.
var digits = sync.OnceValue(func() *dataset.Set {
	set, rows := *sample.Load(), slices.Collect(topology.Full(200).All())
	set.Train, set.Test = set.Train.Pick(rows), set.Test.Pick(rows[:100])
	return &set
})

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

// newMesh makes a 2x2 grid. Nothing listens on its ports.
func newMesh(t testing.TB) *Folder {
	return must(Init(filepath.Join(t.TempDir(), "mesh"), digits(), Plan{Nodes: 4, Port: 4000, Seed: 1}))
}

// snapshot returns every file under dir, except locks.
func snapshot(dir string) map[string]string {
	files := map[string]string{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != lockFile {
			files[path] = string(must(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
	return files
}

func TestInit(t *testing.T) {
	f := must(OpenFolder(must(Init(t.TempDir(), digits(), Plan{Nodes: 12, Port: 4000})).Dir))
	m := f.Manifest
	grid, points, _ := topology.Build("grid", 12, 0)
	if !reflect.DeepEqual(m.Graph(), grid) || !slices.Equal(m.Positions(), points) {
		t.Errorf("got the graph %v at %v", m.Graph(), m.Positions())
	}
	if m.Role(public(f.Key)) != manifest.Writer || m.Role(public(must(f.OperatorKey()))) != manifest.Operator ||
		m.Role(public(newKey())) != manifest.Stranger || m.Role(nil) != manifest.Stranger {
		t.Error("the keys have the wrong roles")
	}
	if !slices.Equal(must(f.Truth()), digits().Test.Targets) {
		t.Error("the folder has the wrong test labels")
	}
	for slot, node := range m.Nodes {
		kit := must(Open(filepath.Join(f.Dir, "nodes", fmt.Sprintf("n%02d", slot))))
		want := []string{fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", 4000+slot)}
		if kit.Slot != slot || m.Role(public(kit.Key)) != manifest.Member || !slices.Equal(node.ListenAddrs(), want) {
			t.Errorf("%s has slot %d and listens on %v", node.Name, kit.Slot, node.ListenAddrs())
		}
	}
	for path := range snapshot(f.Dir) {
		mode := must(os.Stat(filepath.Join(f.Dir, path))).Mode()
		if strings.HasSuffix(path, "key") && mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	f := newMesh(t)
	before := snapshot(f.Dir)
	_, err := Init(f.Dir, digits(), Plan{})
	wantError(t, err, "never overwrites keys")
	if !reflect.DeepEqual(snapshot(f.Dir), before) {
		t.Error("the folder changed")
	}
}

func TestOneOfRacingInitsWins(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mesh")
	winners := make(chan *Folder, 4)
	var group sync.WaitGroup
	for range cap(winners) {
		group.Go(func() {
			if f, err := Init(dir, digits(), Plan{Nodes: 2}); err == nil {
				winners <- f
			}
		})
	}
	group.Wait()
	if len(winners) != 1 || must(Open(filepath.Join(dir, "nodes", "n01"))).Manifest.Mesh != (<-winners).Manifest.Mesh {
		t.Error("the folder is not one Init's")
	}
}

func TestInitThatFailsHalfwayLeavesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("relies on Linux's limit of 4096 bytes to a path")
	}
	parent := t.TempDir()
	for len(parent) < 4020 {
		parent = filepath.Join(parent, "twenty-bytes-of-path")
	}
	check(os.MkdirAll(parent, 0o700))
	for _, dir := range []string{parent, filepath.Join(parent, "new")} {
		_, err := Init(dir, digits(), Plan{Hosts: []Host{{Name: "a"}, {Name: strings.Repeat("b", manifest.MaxName)}}})
		wantError(t, err, "too long")
		if left := must(os.ReadDir(parent)); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestBadPlansAreRefused(t *testing.T) {
	hosts := func(a, b Host) Plan { return Plan{Hosts: []Host{a, b}, Port: 4000} }
	for want, plan := range map[string]Plan{
		"unknown topology":    {Topology: "torus"},
		"do not fit":          {Port: 65530},
		"seed is too large":   {Seed: 1 << 63},
		"does not apply":      {Method: manifest.Method{Depth: 2}},
		"1 host for 2 nodes":  {Nodes: 2, Hosts: []Host{{Name: "a"}}},
		"listed twice":        hosts(Host{Name: "a"}, Host{Name: "a"}),
		"used twice":          hosts(Host{Name: "a"}, Host{Name: "A"}),
		"cannot be shown":     hosts(Host{Name: "a"}, Host{Name: "\x1b[2J"}),
		"to all or to none":   hosts(Host{Name: "a"}, Host{Name: "b", At: &topology.Point{}}),
		"both have the":       hosts(Host{Name: "a", Address: "10.0.0.1:1"}, Host{Name: "b", Address: "10.0.0.1:1"}),
		"neither an IP":       hosts(Host{Name: "a"}, Host{Name: "b", Address: "10.0.0.256"}),
		"nobody can dial":     hosts(Host{Name: "a"}, Host{Name: "b", Address: "0.0.0.0"}),
		"link-local":          hosts(Host{Name: "a"}, Host{Name: "b", Address: "fe80::1"}),
		"not a TCP multiaddr": hosts(Host{Name: "a"}, Host{Name: "b", Address: "/ip4/10.0.0.1/udp/1"}),
		`"n7", which is no`:   {Nodes: 2, Edges: [][2]string{{"0", "n7"}}},
		`from "n00" to "n02"`: {Nodes: 3, Edges: [][2]string{{"0", "1"}}},
		"both say who":        {Nodes: 2, Topology: "ring", Edges: [][2]string{{"0", "1"}}},
	} {
		dir := filepath.Join(t.TempDir(), "mesh")
		_, err := Init(dir, digits(), plan)
		wantError(t, err, want)
		if exists(dir) {
			t.Errorf("%s: the folder was made", want)
		}
	}
}

func TestHostsAndEdges(t *testing.T) {
	at := func(x float64) *topology.Point { return &topology.Point{X: x} }
	f := must(Init(t.TempDir(), digits(), Plan{
		Port: 4000,
		Hosts: []Host{
			{"<b>north</b> gate", "10.0.0.5", at(0)}, {"..", "pi.lan:9", at(5)},
			{"c", "[fd00::1]:7", at(9)}, {"d", "DHCP", at(2)},
		},
		Edges: [][2]string{{"..", "0"}, {"c", ".."}, {"3", "c"}},
	}))
	var got []string
	for slot, node := range f.Manifest.Nodes {
		kit := must(Open(f.KitDir(slot)))
		got = append(got,
			fmt.Sprint(filepath.Base(kit.Dir), node.Addrs, node.ListenAddrs(), node.At.X, f.Manifest.Graph()[slot]))
	}
	want := []string{
		"%3Cb%3Enorth%3C%2Fb%3E gate[/ip4/10.0.0.5/tcp/4000] [/ip4/0.0.0.0/tcp/4000] 0 [1]",
		"%2E%2E[/dns4/pi.lan/tcp/9] [/ip4/0.0.0.0/tcp/9] 5 [0 2]",
		"c[/ip6/fd00::1/tcp/7] [/ip6/::/tcp/7] 9 [1 3]",
		"d[] [/ip4/0.0.0.0/tcp/4003] 2 [2]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestFolderNames(t *testing.T) {
	for name, want := range map[string]string{
		"S1": "S1", "süd 2": "süd 2", "a.b": "a.b", "console": "console",
		`../x\y`: "%2E.%2Fx%5Cy", "%2F": "%252F", "Nul": "%4Eul", "com1.x": "%63om1.x",
	} {
		if got := FolderName(name); got != want {
			t.Errorf("FolderName(%q) = %q, want %q", name, got, want)
		}
	}
}
