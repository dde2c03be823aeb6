//go:build unix

package budget

import (
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

// FileLimit is how many files this process may have open. Go raises that to the hard limit when it starts.
func FileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		panic(err) // it fails only for an unknown resource
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// growFileTable has the kernel make room for that many descriptors now. Linux otherwise doubles its table
// as it fills, and each time stops every thread that opens a socket for tens of milliseconds.
func growFileTable(files int) {
	// A failure costs only those pauses.
	if highest, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, files-1); err == nil {
		_ = unix.Close(highest)
	}
}
