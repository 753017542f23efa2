//go:build linux && qemu

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func crossBuild(t *testing.T, platform ...string) string {
	path := filepath.Join(t.TempDir(), "patchworkd")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path, "patchwork/cmd/patchworkd")
	build.Env = append(append(os.Environ(), "CGO_ENABLED=0"), platform...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}

// The 32-bit node also takes the live readings, whose samples need 64 bits.
func TestARMAndAMD64DaemonsShareAMesh(t *testing.T) {
	rows := "a_x,b_x,c_x,side\n"
	for i := range 300 {
		x := float64(i%2*10) + float64(i*37%100)/50
		rows += fmt.Sprintf("%g,%g,%g,%s\n", x, -x, 2*x, []string{"low", "high"}[i%2])
	}
	a := freeAddress(t)
	m := newMesh(t, "--data", textFile(t, rows), "--label", "side", "--topology", "complete", "--input", "a=http://"+a)
	m.launch(0, "qemu-arm-static", crossBuild(t, "GOARCH=arm", "GOARM=6"), m.folder().KitDir(0))
	m.launch(1, "qemu-aarch64-static", crossBuild(t, "GOARCH=arm64"), m.folder().KitDir(1))
	m.start().dated().train()

	truth, err := m.folder().Truth()
	if err != nil {
		t.Fatal(err)
	}
	m.play(0, len(truth))
	own, scene := m.collect("--per-node"), m.folder().Manifest
	for _, answer := range own {
		want := scene.Scene.Target.Format(truth[answer.Sample-scene.Rows.Train])
		if *answer.Label != want || len(answer.Heard) != 3 {
			t.Fatalf("%s says %s from %v at sample %d, want %s", answer.Node, *answer.Label, answer.Heard,
				answer.Sample, want)
		}
	}
	if len(own) != 3*len(truth) {
		t.Errorf("%d answers to %d rows", len(own), len(truth))
	}
	now := time.Now().Unix()
	post(t, a, now, "11")
	if *m.answerAt(now, 1).Label != "high" {
		t.Error("the live answer is wrong")
	}
}
