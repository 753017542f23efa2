//go:build unix

package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"patchwork/daemon"
	"patchwork/gossip/wire"
	"patchwork/sink/report"
)

// runSkewed runs the daemons in this process, since only there can their system
// clocks be wrong.
func (m *mesh) runSkewed(skews ...time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(m.t.Context())
	var running sync.WaitGroup
	for slot, skew := range skews {
		kit := m.folder().KitDir(slot)
		options := daemon.Options{SystemTime: func() time.Time { return time.Now().Add(skew) }}
		running.Go(func() {
			if err := options.Run(ctx, kit, slog.New(slog.DiscardHandler)); err != nil {
				m.t.Error(err)
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	m.t.Cleanup(stop)
	return stop
}

// sides returns a table for the nodes a to d, each of which reads over 10 when the side is 1.
func sides(t *testing.T) string {
	rows := "a_x,b_x,c_x,d_x,side\n"
	for i := range 200 {
		x := float64(i%2*10) + float64(i*37%100)/50
		rows += fmt.Sprintf("%[1]g,%[1]g,%[1]g,%[1]g,%d\n", x, i%2)
	}
	return textFile(t, rows)
}

func TestWrongClocksAndNoClocks(t *testing.T) {
	t.Parallel()
	ahead, unset := freeAddress(t), freeAddress(t)
	m := newMesh(t, "--data", sides(t), "--label", "side",
		"--input", "a=http://"+ahead, "--input", "d=http://"+unset)
	run(t, "sink", "add", m.dir, "guest", "--read-only")
	const day = 24 * time.Hour
	epoch := -time.Since(time.Unix(0, 0))

	stop := m.runSkewed(day, 0, 0, epoch)
	await(t, "the two wrong clocks are noticed", func() bool {
		warns := func(node report.Node) bool {
			return slices.ContainsFunc(node.Warnings, func(w wire.Warning) bool { return w.Code == wire.WarnClock })
		}
		return m.count(func(node report.Node) bool { return node.Time != "" }) == 4 && m.count(warns) == 2
	})
	m.train("--effort", "1")
	// heard sends both nodes readings until the guest has an answer that fits.
	heard := func(what string, fits func(report.Answer) bool) {
		await(t, what, func() bool {
			for _, address := range []string{ahead, unset} {
				if status, _ := fetch("POST", "http://"+address, "11"); status != http.StatusNoContent {
					return false
				}
			}
			stdout, _, _ := try("sink", "collect", m.folder().SinkDir("guest"), "--json")
			return slices.ContainsFunc(jsonLines[report.Answer](t, stdout), func(a report.Answer) bool {
				return len(a.Heard) == 2 && *a.Label == "1" && fits(a)
			})
		})
	}
	since := func(start time.Time) func(report.Answer) bool {
		return func(a report.Answer) bool {
			return a.Time != "" && a.Sample > start.UnixMilli() && a.Sample <= time.Now().UnixMilli()
		}
	}
	heard("both share a sample at the true time", since(time.Now()))

	stop()
	m.runSkewed(epoch, epoch, epoch, epoch)
	heard("both share an undated sample", func(a report.Answer) bool { return a.Undated && a.Time == "" })
	m.status()
	heard("the operator's visit has dated the mesh", since(time.Now()))
}

func TestAnswersAfterAPowerCutGetTheirTrueDates(t *testing.T) {
	t.Parallel()
	a, d := freeAddress(t), freeAddress(t)
	m := newMesh(t, "--data", sides(t), "--label", "side", "--input", "a=http://"+a, "--input", "d=http://"+d)
	run(t, "sink", "add", m.dir, "guest", "--read-only")
	guest := func(flags ...string) []report.Answer {
		stdout, _, _ := try(append([]string{"sink", "collect", m.folder().SinkDir("guest"), "--json"}, flags...)...)
		return jsonLines[report.Answer](t, stdout)
	}
	stop := m.runSkewed(0, 0, 0, 0)
	await(t, "all know the time", func() bool { return m.count(func(n report.Node) bool { return n.Time != "" }) == 4 })
	m.train("--effort", "1")
	stop()

	const behind = -18 * time.Second
	m.runSkewed(behind, behind, behind, behind)
	for _, address := range []string{a, d} {
		await(t, "the input listens", func() bool {
			status, _ := fetch("GET", "http://"+address, "")
			return status != 0
		})
	}
	// The readings bear the time of a sensor with a true clock.
	first := time.Now().Unix() - 100
	for i := range int64(10) {
		for _, address := range []string{a, d} {
			url := fmt.Sprintf("http://%s/?time=%d.5", address, first+i)
			if status, text := fetch("POST", url, fmt.Sprint(1+10*(i%2))); status != http.StatusNoContent {
				t.Fatalf("POST gave %d: %s", status, text)
			}
		}
	}
	await(t, "the guest has undated answers", func() bool {
		answers := guest()
		return len(answers) >= 10 && !slices.ContainsFunc(answers, func(a report.Answer) bool { return !a.Undated })
	})

	m.status()
	await(t, "every node's answers have their true dates, and no others are left", func() bool {
		answers := guest("--per-node")
		return len(answers) == 4*10 && !slices.ContainsFunc(answers, func(a report.Answer) bool {
			i := a.Sample/1000 - first
			return i < 0 || i >= 10 || len(a.Heard) != 2 || *a.Label != fmt.Sprint(i%2)
		})
	})
}

func TestASinkSetsTheTimeOfAMeshThatAgreesOnAWrongOne(t *testing.T) {
	t.Parallel()
	m := newMesh(t, "--data", sides(t), "--label", "side", "--input", "a=http://"+freeAddress(t))
	const ahead = 24 * time.Hour
	m.runSkewed(ahead, ahead, ahead, ahead)
	offsets := func(want time.Duration) func() bool {
		return func() bool {
			return m.count(func(n report.Node) bool {
				return n.Reachable && n.ClockOffset != nil && math.Abs(*n.ClockOffset-want.Seconds()) < 60
			}) == 4
		}
	}
	await(t, "all go by their own clocks", offsets(0))
	run(t, "sink", "clock", m.dir)
	await(t, "all go by the sink's", offsets(ahead))
}
