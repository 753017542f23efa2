//go:build unix

package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"patchwork/daemon"
	"patchwork/sink/report"
)

// runSkewed runs the daemons in this process, since only there can their system
// clocks be wrong.
func (m *mesh) runSkewed(skews ...time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(m.t.Context())
	var running sync.WaitGroup
	for slot, skew := range skews {
		kit, options := m.folder().KitDir(slot), daemon.Options{SystemTime: func() time.Time { return time.Now().Add(skew) }}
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

func TestWrongClocksAndNoClocks(t *testing.T) {
	t.Parallel()
	rows := "a_x,b_x,c_x,d_x,side\n"
	for i := range 200 {
		x := float64(i%2*10) + float64(i*37%100)/50
		rows += fmt.Sprintf("%[1]g,%[1]g,%[1]g,%[1]g,%d\n", x, i%2)
	}
	ahead, unset := freeAddress(t), freeAddress(t)
	m := newMesh(t, "--data", textFile(t, rows), "--label", "side", "--input", "a=http://"+ahead, "--input", "d=http://"+unset)
	run(t, "sink", "add", m.dir, "guest", "--read-only")
	const day = 24 * time.Hour
	epoch := -time.Since(time.Unix(0, 0))

	stop := m.runSkewed(day, 0, 0, epoch)
	await(t, "the two wrong clocks are noticed", func() bool {
		return m.count(func(node report.Node) bool { return node.Time != "" }) == 4 &&
			m.count(func(node report.Node) bool { return len(node.Warnings) == 1 && node.Warnings[0].Code == "clock" }) == 2
	})
	m.train()
	// heard sends both nodes readings until the guest has an answer that fits.
	heard := func(what string, fits func(report.Answer) bool) {
		await(t, what, func() bool {
			for _, address := range []string{ahead, unset} {
				if status, _ := fetch("POST", "http://"+address, "11"); status != http.StatusNoContent {
					return false
				}
			}
			stdout, _, _ := try("sink", "collect", m.folder().SinkDir("guest"), "--json")
			return slices.ContainsFunc(jsonLines[report.Answer](t, stdout), func(a report.Answer) bool { return len(a.Heard) == 2 && *a.Label == "1" && fits(a) })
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
