package parallel_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/internal/parallel"
)

func TestCallsRunSideBySideAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, errSecond := time.Now(), errors.New("second")
		errs := parallel.Do(3, func(i int) error {
			time.Sleep(time.Second)
			if i == 2 {
				panic("third")
			}
			return []error{nil, errSecond}[i]
		})
		if errs[0] != nil || !errors.Is(errs[1], errSecond) || !strings.HasPrefix(errs[2].Error(), "panic: third") || time.Since(started) != time.Second {
			t.Errorf("got %v after %s", errs, time.Since(started))
		}
	})
}
