package state

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Host has what is needed to order the events of two processes. The wall clock will not do, because it can be set.
type Host struct {
	// BootID is empty if it is not known.
	BootID string
	// Running returns for how long the kernel has run, without the time in which it was suspended.
	Running func() time.Duration
}

// ThisHost describes the host that this process runs on. It reads the boot's id from that mount of procfs.
func ThisHost(procfs string) Host {
	id, _ := os.ReadFile(filepath.Join(procfs, "sys/kernel/random/boot_id"))
	return Host{
		BootID:  strings.TrimSpace(string(id)),
		Running: func() time.Duration { return readClock(unix.CLOCK_MONOTONIC) },
	}
}

// Suspended returns for how long the host has slept since its boot.
func Suspended() time.Duration {
	return max(readClock(unix.CLOCK_BOOTTIME)-readClock(unix.CLOCK_MONOTONIC), 0)
}

func readClock(id int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // every kernel that Go runs on has both clocks
	return time.Duration(now.Nano())
}
