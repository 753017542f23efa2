package main

import (
	"strings"
	"testing"
	"time"
)

func TestALogGetsProgressAndTimeLeft(t *testing.T) {
	var log strings.Builder
	m := meter{out: &log}
	m.begin("Training", 0.2, time.Now().Add(-2*logPeriod))
	m.show("Training", 0.6)
	m.show("Training", 0.7)
	if got := log.String(); !strings.HasPrefix(got, "Training ...\nTraining, about 2") ||
		!strings.HasSuffix(got, "s left (60% done)\n") {
		t.Errorf("the log is %q", got)
	}
}
