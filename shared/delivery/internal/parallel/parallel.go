// Package parallel runs pieces of work side by side, and keeps their failures apart.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Do calls work for 0 to n-1, and returns each call's error. A panic becomes that call's
// error, so a poisonous message reaches the dead-letter queue and takes no other with it.
func Do(n int, work func(i int) error) []error {
	errs := make([]error, n)
	call := func(i int) {
		defer func() {
			if cause := recover(); cause != nil {
				errs[i] = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		errs[i] = work(i)
	}
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { call(i) })
	}
	if n > 0 {
		call(0) // on this goroutine, since there is often only one
	}
	others.Wait()
	return errs
}
