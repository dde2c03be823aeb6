//go:build !unix

package budget

// FileLimit is how many files this process may have open. Windows sets no limit that a server would meet.
func FileLimit() int { return 1 << 20 }

func growFileTable(int) {}
