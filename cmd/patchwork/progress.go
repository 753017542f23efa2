package main

import (
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// meter shows the progress of a job that has stages: a bar on a terminal, and a
// line for each stage in a log.
type meter struct {
	out   io.Writer
	stage string
	bar   *progressbar.ProgressBar
}

const meterSteps = 1000

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (m *meter) show(stage string, done float64) {
	if stage != m.stage {
		m.clear()
		if m.stage = stage; !isTerminal(m.out) {
			_, _ = fmt.Fprintln(m.out, stage+" ...")
			return
		}
		m.bar = progressbar.NewOptions(meterSteps, progressbar.OptionSetWriter(m.out), progressbar.OptionSetDescription(stage),
			progressbar.OptionSetWidth(24), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	}
	if m.bar != nil {
		_ = m.bar.Set(min(meterSteps-1, int(done*meterSteps))) // a broken terminal must not fail the job
	}
}

func (m *meter) clear() {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
	m.stage, m.bar = "", nil
}
