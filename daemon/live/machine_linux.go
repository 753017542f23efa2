package live

import (
	"hash/fnv"
	"os"
	"time"

	"golang.org/x/sys/unix"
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

// hasBattery reports whether the machine has a real-time clock.
func hasBattery() bool {
	_, err := os.Stat("/sys/class/rtc/rtc0")
	return err == nil
}
