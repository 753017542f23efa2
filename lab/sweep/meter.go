package sweep

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// meterSteps is the resolution of the bar.
const meterSteps = 10_000

// meter shows how far a sweep has come: a bar on a terminal, and otherwise a line for each job.
// It ignores errors in writing, since lost progress is no reason to lose a result.
type meter struct {
	w             io.Writer
	bar           *progressbar.ProgressBar
	began         time.Time
	jobs, started int
	total, spent  float64 // the cost of all jobs, and of those started
}

func newMeter(w io.Writer, jobs int, total float64) *meter {
	if w == nil {
		w = io.Discard
	}
	m := &meter{w: w, began: time.Now(), jobs: jobs, total: total}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && jobs > 0 {
		m.bar = progressbar.NewOptions(meterSteps, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(16),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return m
}

func (m *meter) note(format string, args ...any) { _, _ = fmt.Fprintf(m.w, format+"\n", args...) }

// start announces a job, and returns the function by which it reports the share that it has done.
func (m *meter) start(name string, cost float64) func(share float64) {
	before := m.spent
	m.spent += cost
	m.started++
	label := fmt.Sprintf("[%d/%d] %s", m.started, m.jobs, name)
	if m.bar != nil {
		m.bar.Describe(label)
		return func(share float64) { _ = m.bar.Set(int(meterSteps * (before + share*cost) / m.total)) }
	}
	if before > 0 {
		left := time.Duration(float64(time.Since(m.began)) * (m.total - before) / before)
		label += fmt.Sprintf(" (about %v left)", left.Round(time.Second))
	}
	m.note("%s", label)
	return func(float64) {}
}

func (m *meter) close() {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
}
