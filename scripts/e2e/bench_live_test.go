//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"patchwork/sink/report"
)

// pipedMesh returns sixteen trained daemons that read stdin and log each answer.
func pipedMesh(b *testing.B, window time.Duration) (*mesh, []io.Writer) {
	m := newMesh(b, "--data", madeTable(b, 2000), "--label", "state", "--input", "stdin", "--window", window.String(),
		"--late", "1h")
	feeds := make([]io.Writer, 16)
	for slot := range feeds {
		cmd := exec.Command(filepath.Join(bin, "patchworkd"), "--log", "debug", m.folder().KitDir(slot))
		log, err := os.Create(m.answerLog(slot))
		cmd.Stderr = log
		if err == nil {
			feeds[slot], err = cmd.StdinPipe()
		}
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			b.Fatal(err)
		}
		_ = log.Close()
		m.daemons[slot] = cmd
	}
	return m.start().dated().train(), feeds
}

func (m *mesh) answerLog(slot int) string { return filepath.Join(m.dir, fmt.Sprint(slot, ".log")) }

var answered = regexp.MustCompile(`msg=answered .*sample=(\d+) heard=(\d+) unix_us=(\d+)`)

// loggedAnswer is one answer that a daemon has logged.
type loggedAnswer struct {
	sample int64
	heard  int
	at     time.Time
}

// loggedAnswers returns a daemon's answers, revisions included, oldest first.
func (m *mesh) loggedAnswers(slot int) []loggedAnswer {
	var answers []loggedAnswer
	text, _ := os.ReadFile(m.answerLog(slot))
	for _, match := range answered.FindAllStringSubmatch(string(text), -1) {
		sample, _ := strconv.ParseInt(match[1], 10, 64)
		heard, _ := strconv.Atoi(match[2])
		micros, _ := strconv.ParseInt(match[3], 10, 64)
		answers = append(answers, loggedAnswer{sample, heard, time.UnixMicro(micros)})
	}
	return answers
}

// lastAnswers returns when each sample had its final answer at every running node.
func (m *mesh) lastAnswers() map[int64]time.Time {
	last := map[int64]time.Time{}
	for slot := range m.daemons {
		for _, answer := range m.loggedAnswers(slot) {
			if answer.at.After(last[answer.sample]) {
				last[answer.sample] = answer.at
			}
		}
	}
	return last
}

// BenchmarkLatency times live samples on a 4x4 grid, from just before the first of
// the readings is written until the last node has its final answer.
func BenchmarkLatency(b *testing.B) {
	const window, samples = 100 * time.Millisecond, 200
	m, feeds := pipedMesh(b, window)
	rng := rand.New(rand.NewPCG(1, 3))
	measure := func(name string) {
		written := map[int64]time.Time{}
		var sample int64
		for range samples {
			start := time.Now().Truncate(window).Add(window)
			time.Sleep(time.Until(start.Add(window / 4)))
			line := sensed(rng, 0) + "\n"
			sample = start.UnixMilli()
			written[sample] = time.Now()
			for slot := range m.daemons {
				_, _ = io.WriteString(feeds[slot], line)
			}
		}
		await(b, "the last sample is answered", func() bool { return !m.lastAnswers()[sample].IsZero() })
		var delays []float64
		for sample, at := range m.lastAnswers() {
			if !written[sample].IsZero() {
				delays = append(delays, at.Sub(written[sample]).Seconds()*1000)
			}
		}
		slices.Sort(delays)
		figures(b, name, map[string]float64{"median-ms": delays[len(delays)/2], "p99-ms": delays[len(delays)*99/100],
			"samples": float64(len(delays))})
	}
	measure("whole")
	m.kill(0, 1, 3, 7, 8, 12, 13, 15) // the eight left are one island, five hops across
	await(b, "the survivors know", func() bool {
		return m.count(func(node report.Node) bool { return node.Alive }) == 8
	})
	measure("half-dead")
}

// BenchmarkInputs feeds history as fast as the nodes take it, until the last of it is answered.
func BenchmarkInputs(b *testing.B) {
	for _, count := range []int64{500, 5000} {
		b.Run(fmt.Sprint("stdin/samples=", count), func(b *testing.B) {
			m, feeds := pipedMesh(b, 100*time.Millisecond)
			first, start := time.Now().Add(-30*time.Minute).Truncate(time.Second).UnixMilli(), time.Now()
			var group sync.WaitGroup
			for slot, feed := range feeds {
				group.Go(func() {
					rng := rand.New(rand.NewPCG(4, uint64(slot)))
					for i := range count {
						v := strings.Split(sensed(rng, 0), ",")
						_, _ = fmt.Fprintf(feed, "time=%d n%02d_a=%s n%02[2]d_b=%[4]s n%02[2]d_c=%[5]s\n", first+100*i,
							slot, v[0], v[1], v[2])
					}
				})
			}
			group.Wait()
			await(b, "all is taken", func() bool {
				return m.count(func(n report.Node) bool { return n.Readings == count }) == 16
			})
			await(b, "every node has answered all from all", func() bool {
				for slot := range m.daemons {
					text, _ := os.ReadFile(m.answerLog(slot))
					if int64(bytes.Count(text, []byte(" heard=16 "))) < count {
						return false
					}
				}
				return true
			})
			figures(b, "answered", map[string]float64{"samples/s": float64(count) / time.Since(start).Seconds(),
				"peak-MB": m.cost().peakMB})
			timed(b, "collect", "sink", "collect", m.dir, "--format", "jsonl")
			labels := "time,state\n"
			for i := range count {
				labels += fmt.Sprintf("%d,calm\n", first+100*i)
			}
			timed(b, "label", "sink", "label", m.dir, textFile(b, labels))
		})
	}
	for name, flags := range map[string][]string{"http": {"--node", "one=light"}, "frames": {"--camera", "one"}} {
		b.Run(name, func(b *testing.B) {
			const count = 2000
			address, body := freeAddress(b), "light=1"
			if name == "frames" {
				body = frame(100)
			}
			m := newMesh(b, append(flags, "--classes", "a,b", "--input", "http://"+address, "--late",
				"1h")...).start().dated()
			first, start := time.Now().Unix()-count, time.Now()
			for i := range int64(count) {
				post(b, address, first+i, body)
			}
			figures(b, "recorded", map[string]float64{"readings/s": count / time.Since(start).Seconds(),
				"peak-MB": m.cost().peakMB})
		})
	}
}
