//go:build unix

package input

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// start runs a command in a process group of its own, and returns its output.
//
// Text goes through a terminal, because most programs send each line to a terminal at
// once and hold back several kilobytes for a pipe. The terminal also hangs up on the
// command if the daemon is killed. Frames go through a pipe, since many programs
// refuse to send them to a terminal.
func start(cmd *exec.Cmd, binary bool) (*os.File, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if binary {
		return startOnPipe(cmd)
	}
	output, far, err := pty.Open()
	if err != nil { // a container may have no terminals
		return startOnPipe(cmd)
	}
	_, _ = term.MakeRaw(int(far.Fd())) // if this fails, lines end in \r\n, which does no harm
	cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, syscall.Stdout
	return startOn(cmd, output, far)
}

// Signalling fails only if the group has already ended.
func interruptGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGINT) }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
