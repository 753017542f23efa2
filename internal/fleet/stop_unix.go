//go:build unix

package fleet

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// UntilStopped returns a context that ends when [Fleet.Stop] or [Down] asks this process
// to end. On Unix the request is SIGTERM, which must already end ctx.
func UntilStopped(ctx context.Context) (context.Context, error) { return ctx, nil }

// askToEnd lets a daemon write what it holds before it ends.
func askToEnd(p *process.Process) error { return p.Terminate() }
