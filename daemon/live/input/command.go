package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"patchwork/daemon/live/input/broker"
	"patchwork/daemon/live/input/message"
	"patchwork/gossip/wire"
)

const (
	// A command that prints nothing for silentWindows, and for at least minSilence, is
	// taken to hang. Less would mend a hang sooner, and interrupt more slow sensors
	// before the limit has grown to fit them.
	silentWindows = 3
	minSilence    = 15 * time.Second
	// A command that hung after running for rareHang times its limit does not get a
	// longer limit for that.
	rareHang = 20
	// exitTimeout is how long a command has to end once it is asked to.
	exitTimeout = time.Second
)

var errSilent = errors.New("silent")

// plainOutput asks a program to print at once, and as it would into a pipe.
var plainOutput = []string{"PYTHONUNBUFFERED=1", "TERM=dumb", "NO_COLOR=1", "PAGER=cat"}

// command is a program whose output is readings.
type command struct {
	words  []string
	dir    string
	binary bool
	intake *intake
	faults *faults
	order  message.Order
	// limit is how long the command may be silent. It is never under minLimit.
	limit, minLimit time.Duration
}

func newCommand(config Config, words []string, intake *intake, faults *faults) *command {
	limit := max(minSilence, silentWindows*config.Window) + config.Hold
	return &command{
		words: words, dir: config.Dir, binary: config.camera(), intake: intake, faults: faults,
		limit: limit, minLimit: limit,
	}
}

// run runs the command once, until it exits, hangs or ctx ends.
func (c *command) run(ctx context.Context, working func()) error {
	cmd := exec.Command(c.words[0], c.words[1:]...)
	cmd.Dir, cmd.Stderr = c.dir, os.Stderr
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), isSecret), plainOutput...)
	output, err := start(cmd, c.binary)
	if err != nil {
		return fmt.Errorf("the command %s cannot start: %w", c.words[0], err)
	}
	defer func() { _ = output.Close() }()

	began := time.Now()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watched := &watchdog{r: output, limit: c.limit, timer: time.AfterFunc(c.limit, func() { stop(errSilent) })}
	defer watched.timer.Stop()
	var exit error
	exited := make(chan struct{})
	go func() {
		c.intake.readStream(running, watched, &c.order, working)
		watched.timer.Reset(watched.limit) // it may close its output, and then hang
		exit = cmd.Wait()
		close(exited)
	}()

	select {
	case <-exited:
		if running.Err() == nil {
			c.limit = max(c.minLimit, 2*watched.longest)
			return c.explain(exit)
		}
	case <-running.Done():
		end(cmd.Process, exited)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = fmt.Errorf("the command %s printed nothing for %v, so it was ended and run again", c.words[0], c.limit)
	c.faults.note("silent "+c.words[0], wire.WarnInput, err)
	if time.Since(began) < rareHang*c.limit {
		c.limit *= 2 // it may only be slow
	}
	return nil
}

func (c *command) explain(exit error) error {
	if exit != nil {
		return fmt.Errorf("the command %s failed, and will be run again: %w", c.words[0], exit)
	}
	return nil
}

// end interrupts a process and those that it started, and then kills them. It does not
// wait for long, since a process that is stuck in a driver cannot be killed.
func end(process *os.Process, exited <-chan struct{}) {
	for _, signal := range []func(*os.Process){interruptGroup, killGroup} {
		signal(process)
		select {
		case <-exited:
		case <-time.After(exitTimeout):
		}
	}
}

func isSecret(variable string) bool {
	return broker.IsSecret(variable) || strings.HasPrefix(variable, tokenVariable+"=")
}

// watchdog runs its timer while a read waits. Time that the daemon spends on what was
// read is not the command's silence.
type watchdog struct {
	r     io.Reader
	timer *time.Timer
	// longest is the longest that a read has waited.
	limit, longest time.Duration
}

func (w *watchdog) Read(p []byte) (int, error) {
	began := time.Now()
	w.timer.Reset(w.limit)
	n, err := w.r.Read(p)
	w.timer.Stop()
	w.longest = max(w.longest, time.Since(began))
	return n, err
}

// startOnPipe starts a command, and returns its output.
func startOnPipe(cmd *exec.Cmd) (*os.File, error) {
	output, far, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return startOn(cmd, output, far)
}

// startOn starts a command that writes to far, and returns the other end of that.
func startOn(cmd *exec.Cmd, output, far *os.File) (*os.File, error) {
	cmd.Stdout = far
	err := cmd.Start()
	_ = far.Close() // the output ends when the command's copies are closed too
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	return output, nil
}
