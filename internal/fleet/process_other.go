//go:build !linux

package fleet

import (
	"strconv"

	"github.com/shirou/gopsutil/v4/process"
)

// born returns when a process started, which these systems note once.
func born(p *process.Process) (string, error) {
	started, err := p.CreateTime()
	return strconv.FormatInt(started, 10), err
}
