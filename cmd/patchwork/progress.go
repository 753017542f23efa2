package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	meterSteps = 1000
	// logPeriod spaces the lines of progress in a log. It trades their number against
	// how long a slow job seems to have stopped.
	logPeriod = 10 * time.Second
)

// meter shows the progress of a job that has stages, and the time that the present stage
// has left. On a terminal it draws a bar. Elsewhere it prints a line when a stage begins,
// and another every logPeriod.
type meter struct {
	out   io.Writer
	stage string
	bar   *progressbar.ProgressBar
	// The stage is timed from when it was first seen, at which point firstDone of it was over.
	first     time.Time
	firstDone float64
	logged    time.Time
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// show ignores errors, since a broken terminal must not fail the job.
func (m *meter) show(stage string, done float64) {
	now := time.Now()
	if stage != m.stage {
		m.begin(stage, done, now)
	}
	text := m.describe(done, now)
	switch {
	case m.bar != nil:
		m.bar.Describe(text)
		_ = m.bar.Set(max(0, min(meterSteps-1, int(done*meterSteps))))
	case now.Sub(m.logged) >= logPeriod:
		m.logged = now
		_, _ = fmt.Fprintf(m.out, "%s (%.0f%% done)\n", text, 100*done)
	}
}

func (m *meter) begin(stage string, done float64, now time.Time) {
	m.clear()
	*m = meter{out: m.out, stage: stage, first: now, firstDone: done, logged: now}
	if !isTerminal(m.out) {
		_, _ = fmt.Fprintln(m.out, stage+" ...")
		return
	}
	m.bar = progressbar.NewOptions(meterSteps, progressbar.OptionSetWriter(m.out), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
}

// describe names the stage, with its time left if it has moved enough to tell.
func (m *meter) describe(done float64, now time.Time) string {
	elapsed := now.Sub(m.first)
	if done <= m.firstDone || elapsed < time.Second {
		return m.stage
	}
	left := time.Duration(float64(elapsed) * min(max(0, 1-done)/(done-m.firstDone), meterSteps))
	return fmt.Sprintf("%s, about %s left", m.stage, max(time.Second, left.Round(time.Second)))
}

func (m *meter) clear() {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
	m.stage, m.bar = "", nil
}
