package live

import (
	"hash/fnv"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"patchwork/gossip/wire"
)

// bootID identifies this start of the machine. It is zero if the kernel does not tell.
func bootID() uint64 {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return 0
	}
	hash := fnv.New64()
	_, _ = hash.Write(id) // A hash takes any bytes.
	return hash.Sum64()
}

// uptime returns the time since the machine started. Unlike Go's monotonic clock, it counts suspends.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that Go supports has this clock.
	return time.Duration(now.Nano())
}

// synced reports whether NTP keeps the system clock. A call with no modes set only reads.
// The kernel's bound on the error grows to 16 s when nothing corrects the clock, and
// systemd's timedated applies the same test.
func synced() bool {
	var state unix.Timex
	_, err := unix.Adjtimex(&state)
	return err == nil && state.Maxerror < 16_000_000
}

// hasBattery reports whether the machine has a real-time clock that has kept a date.
// One with no battery, as on most Raspberry Pi 5s, starts from 1970 after a power cut.
func hasBattery() bool {
	text, _ := os.ReadFile("/sys/class/rtc/rtc0/since_epoch") // With no such clock, the parse fails.
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return err == nil && wire.Dated(1000*seconds)
}
