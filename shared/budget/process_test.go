package budget

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestParseMemory(t *testing.T) {
	for size, want := range map[string]int64{"512MiB": 512 << 20, "1.5 GiB": 1536 << 20, "2gb": 2e9, "192Mi": 192 << 20} {
		got, err := ParseMemory(size)
		if got != want || err != nil {
			t.Errorf("%q is %d (%v), want %d", size, got, err, want)
		}
	}
	for size, want := range map[string]string{"": "not a size", "lots": "not a size", "-1GiB": "not a size", "9EiB": "not a size", "512": "192MiB", "191MiB": "192MiB"} {
		_, err := ParseMemory(size)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error that says %q", size, err, want)
		}
	}
}

func TestAFunctionsLongJobsDoNotRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(DefaultMemory, 1024)
		worst := func() Shortage { return WorstShortage }
		b.RationBy(worst, worst)
		b.FitToLambda()
		slicer, started := b.Slicer(Holder{Org: "acme"}), time.Now()
		defer slicer.Stop()
		for range 10 {
			if err := slicer.Yield(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
		if took := time.Since(started); took != 50*time.Millisecond {
			t.Errorf("50 ms of work took %s", took)
		}
	})
}

func TestTheDescriptorsAddUp(t *testing.T) {
	for _, files := range []int{minFiles, 1024, 4096, 1 << 20} {
		b := New(DefaultMemory, files)
		b.Receivers.TryAcquire(Holder{Org: "a"}, b.Receivers.Size()-1)
		if !b.Receivers.TryAcquire(Holder{Org: "b"}, 10) {
			t.Errorf("of %d files, a full message got none", files)
		}
		total := b.Clients.Size() + 2*b.Receivers.Held() + int64(b.StorageFiles+b.IdleReceivers) + otherFiles
		if total > int64(files) || b.Clients.Size() < 32 {
			t.Errorf("of %d files, the parts take %d, and clients get %d", files, total, b.Clients.Size())
		}
	}
}
