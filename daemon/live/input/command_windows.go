package input

import (
	"os"
	"os/exec"
)

// start runs a command, and returns its output.
func start(cmd *exec.Cmd, _ bool) (*os.File, error) { return startOnPipe(cmd) }

// interruptGroup kills the process, since Windows cannot interrupt one.
func interruptGroup(leader *os.Process) { killGroup(leader) }

// killGroup fails only if the process has already ended.
func killGroup(leader *os.Process) { _ = leader.Kill() }
