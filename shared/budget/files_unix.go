//go:build unix

package budget

import (
	"math"
	"syscall"
)

// FileLimit is how many files this process may have open. Go raises that to the hard limit when it starts.
func FileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		panic(err) // it fails only for an unknown resource
	}
	return int(min(limit.Cur, math.MaxInt32))
}
