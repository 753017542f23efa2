//go:build !linux

package live

import "time"

// Other systems run on laptops, whose clocks have a battery. Each start of the daemon counts
// as a start of the machine, and a suspend looks like a system clock that was set forward.

var processStart = time.Now()

func bootID() uint64 { return 0 }

func uptime() time.Duration { return time.Since(processStart) }

func synced() bool { return false }

func hasBattery() bool { return true }
