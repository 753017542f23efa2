//go:build unix

package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"patchwork/dataset/sample"
	"patchwork/manifest"
	"patchwork/manifest/kit"
	"patchwork/topology"
)

// TestMain lets the test binary stand in for "patchwork daemon KIT", and for a
// parent that starts daemons. Neither outlives a test that fails to stop it.
func TestMain(m *testing.M) {
	switch role, dir := os.Args[min(1, len(os.Args)-1)], os.Args[len(os.Args)-1]; role {
	case "daemon":
		kit := must(kit.Open(dir))
		if _, err := net.Listen("tcp", address(kit.Manifest, kit.Slot)); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		time.Sleep(2 * time.Minute)
	case "detach", "tether":
		f := Fleet{Folder: must(kit.OpenFolder(dir)), Tethered: role == "tether"}
		check(f.Start(context.Background(), all, nil))
	default:
		m.Run()
	}
}

var (
	all    = topology.Full(3)
	digits = sync.OnceValue(sample.Load)
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func address(m *manifest.Manifest, slot int) string {
	return fmt.Sprintf("127.0.0.1:%d", m.Nodes[slot].Port())
}

func newFleet(t *testing.T) Fleet {
	set := *digits()
	set.Train, set.Test = set.Train.Pick([]int{0}), set.Test.Pick([]int{0})
	f := Fleet{Folder: must(kit.Init(t.TempDir(), &set, kit.Plan{Nodes: 3}))}
	t.Cleanup(func() { must(Down(f.Folder.Dir)) })
	return f
}

func (f Fleet) wantRunning(t *testing.T, want topology.Set) {
	t.Helper()
	if got := f.Running(); !got.Equal(want) {
		t.Fatalf("%v are running, want %v", got, want)
	}
}

func (f Fleet) pid(slot int) int32 { return find(f.Folder.Dir, slot).Pid }

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := await(ctx, done); err != nil {
		t.Fatal(err)
	}
}

func TestKillReviveAndDown(t *testing.T) {
	f := newFleet(t)
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() { check(f.Start(t.Context(), all, nil)) })
	}
	starts.Wait()
	survivor, victim := f.pid(0), f.pid(1)

	check(f.Kill(topology.SetOf(1)))
	f.wantRunning(t, topology.SetOf(0, 2))
	check(f.Start(t.Context(), all, nil))
	if f.pid(0) != survivor || f.pid(1) == victim {
		t.Error("Start must start only the dead")
	}

	check(f.Freeze(topology.SetOf(2)))
	eventually(t, func() bool { return slices.Contains(must(find(f.Folder.Dir, 2).process().Status()), process.Stop) })
	if stopped := must(Down(f.Folder.Dir)); stopped != 3 {
		t.Errorf("stopped %d", stopped)
	}
	f.wantRunning(t, nil)
}

func TestABusyPortUndoesTheStart(t *testing.T) {
	f := newFleet(t)
	check(f.Start(t.Context(), topology.SetOf(0), nil))
	squatter := must(net.Listen("tcp", address(f.Folder.Manifest, 2)))
	defer func() { _ = squatter.Close() }()
	check(os.WriteFile(f.LogPath(2), []byte("an earlier run\n"), 0o600))

	never := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for _, ready := range []func(context.Context) error{nil, never} {
		got := fmt.Sprint(f.Start(t.Context(), all, ready))
		if !strings.HasPrefix(got, "n02 stopped") || strings.Count(got, "address already in use") != 1 ||
			strings.Contains(got, "earlier") {
			t.Errorf("got %s", got)
		}
		f.wantRunning(t, topology.SetOf(0))
	}
}

func TestAFailedWaitUndoesTheStart(t *testing.T) {
	f := newFleet(t)
	if err := f.Start(t.Context(), all, func(context.Context) error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	f.wantRunning(t, nil)
}

func TestDownSparesAReusedPidAndTheOriginalOfACopy(t *testing.T) {
	f, stale, copied := newFleet(t), newFleet(t), t.TempDir()
	check(f.Start(t.Context(), all, nil))
	check(os.CopyFS(copied, os.DirFS(f.Folder.Dir)))

	earlier := *find(f.Folder.Dir, 0)
	earlier.Dir, earlier.Born = stale.Folder.Dir, must(born(&process.Process{Pid: int32(os.Getpid())}))
	check(os.Mkdir(filepath.Join(stale.Folder.Dir, runDir), 0o700))
	check(os.WriteFile(recordPath(stale.Folder.Dir, 0), must(json.Marshal(earlier)), 0o600))

	if stopped := must(Down(stale.Folder.Dir)) + must(Down(copied)); stopped != 0 {
		t.Errorf("stopped %d", stopped)
	}
	f.wantRunning(t, all)
}

func TestOnlyDetachedDaemonsOutliveTheirParent(t *testing.T) {
	f := newFleet(t)
	parent := func(role string) {
		if out, err := exec.Command(must(os.Executable()), role, f.Folder.Dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, bytes.TrimSpace(out))
		}
	}
	parent("detach")
	f.wantRunning(t, all)
	must(Down(f.Folder.Dir))
	if runtime.GOOS == "linux" {
		parent("tether")
		eventually(t, func() bool { return f.Running().Len() == 0 })
	}
}

func TestChurnFollowsItsDrawsAndLeavesAllRunning(t *testing.T) {
	f := newFleet(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	fault := topology.Fault{Kind: "device", Rate: 0.5, Seed: 1}
	churn := Churn{Fault: fault, Freeze: 0.5, Step: time.Millisecond, Length: time.Hour}
	var kills, freezes int
	check(f.Churn(ctx, churn, func(step int64, killed, frozen topology.Set) {
		f.wantRunning(t, all.Minus(killed))
		for slot := range all.All() {
			if churn.Fault.Draw(step, f.Folder.Manifest.Positions()).Up(slot) == killed.Union(frozen).Has(slot) {
				t.Errorf("step %d killed %v and froze %v", step, killed, frozen)
			}
		}
		kills, freezes = kills+killed.Len(), freezes+frozen.Len()
		if kills > 2 && freezes > 2 {
			interrupt()
		}
	}))
	f.wantRunning(t, all)
	for _, d := range findAll(f.Folder.Dir, all) {
		eventually(t, func() bool { return !slices.Contains(must(d.process().Status()), process.Stop) })
	}
}
