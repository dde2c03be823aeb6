package burden

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	mebibyte = 1 << 20
	// memoryCap is the server's default budget.
	memoryCap = 512 * mebibyte
	// clockTick is the unit of a process's times in /proc.
	clockTick = 10 * time.Millisecond
)

// A Stage is a server under caps, and its customers.
//
// The cap on descriptors is the kernel's. The cap on memory is a watchdog, which kills the server once its peak
// resident memory has passed it. The kernel keeps that peak, so none is missed between two looks.
type Stage struct {
	server       *harness.Server
	ctx          context.Context
	end          context.CancelCauseFunc
	stopWatching func()
	peak         atomic.Int64

	site      site
	customers []*Customer
	receivers []*receiver
}

// NewStage starts a server that may open that many files.
func NewStage(b *testing.B, openFiles int) *Stage {
	s := &Stage{server: harness.Start(b, harness.Options{RetrySchedule: "5s,30s,5m,30m", OpenFiles: openFiles})}
	s.ctx, s.end = context.WithCancelCause(b.Context())
	s.watch(b)
	b.Cleanup(func() { s.stopWatching() })
	limits, err := s.proc("limits")
	check(b, err)
	if !regexp.MustCompile(fmt.Sprintf(`Max open files +%d +%[1]d `, openFiles)).MatchString(limits) {
		b.Fatalf("the server is not held to %d files:\n%s", openFiles, limits)
	}
	return s
}

// Context ends when the server does, with the reason as its cause.
func (s *Stage) Context() context.Context { return s.ctx }

// Restart replaces the server with a new process on the same data.
func (s *Stage) Restart(b *testing.B) {
	s.stopWatching()
	check(b, context.Cause(s.ctx))
	transport.CloseIdleConnections()
	s.server.Stop(b, syscall.SIGTERM)
	s.server.Restart(b)
	s.site.refusals.Store(0)
	s.watch(b)
}

// PeakMiB is the most resident memory that the latest process has had.
func (s *Stage) PeakMiB() float64 { return float64(s.peak.Load()) / mebibyte }

// Refusals counts the 429s and 503s that the latest process has given to burdens.
func (s *Stage) Refusals() int64 { return s.site.refusals.Load() }

// NewCustomer creates an organization, and returns its admin.
func (s *Stage) NewCustomer(b *testing.B) *Customer {
	customer := &Customer{site: &s.site, key: s.server.NewOrg(b).Key}
	s.customers = append(s.customers, customer)
	return customer
}

// AwaitWebhooks waits for all that is owed to the burdens' healthy receivers.
func (s *Stage) AwaitWebhooks(ctx context.Context) error {
	var errs []error
	for _, r := range s.receivers {
		errs = append(errs, r.await(ctx))
	}
	return errors.Join(errs...)
}

// CheckFeeds checks every customer's feed, and returns how many events they hold.
func (s *Stage) CheckFeeds(ctx context.Context) (events int, err error) {
	for _, customer := range s.customers {
		events += len(customer.acknowledged)
	}
	return events, each(ctx, len(s.customers), 2, func(ctx context.Context, i int) error { return s.customers[i].checkFeed(ctx) })
}

func (s *Stage) watch(b *testing.B) {
	s.site.url = s.server.URL()
	process, err := os.FindProcess(s.server.PID())
	check(b, err)
	ctx, cancel := context.WithCancel(s.ctx)
	stopped := make(chan struct{})
	s.stopWatching = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		for Sleep(ctx, 20*time.Millisecond) == nil {
			s.enforceCap(process)
		}
	}()
}

func (s *Stage) enforceCap(process *os.Process) {
	peak, err := s.memory("VmHWM")
	if err != nil {
		s.end(errors.New("the server exited"))
		return
	}
	s.peak.Store(peak)
	if peak > memoryCap {
		s.end(errors.New("the server was killed at the cap on memory"))
		_ = process.Kill() // it fails only if the server has exited
	}
}

// memory returns a field of the server's status, in bytes.
func (s *Stage) memory(field string) (int64, error) {
	status, err := s.proc("status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(status, field+":")
	digits, _, _ := strings.Cut(rest, "kB")
	kib, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	return kib << 10, err
}

// cpu is the processor time that the server has used since it started.
func (s *Stage) cpu() (time.Duration, error) {
	stat, err := s.proc("stat")
	if err != nil {
		return 0, err
	}
	// After the program's name, the 12th and 13th fields are its time in user and kernel mode: see proc_pid_stat(5).
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	user, userErr := strconv.Atoi(fields[11])
	kernel, kernelErr := strconv.Atoi(fields[12])
	return time.Duration(user+kernel) * clockTick, errors.Join(userErr, kernelErr)
}

// coresOver pauses, and then returns how many cores the server keeps busy over the next d.
func (s *Stage) coresOver(ctx context.Context, pause, d time.Duration) (float64, error) {
	if err := Sleep(ctx, pause); err != nil {
		return 0, err
	}
	before, beforeErr := s.cpu()
	sleepErr := Sleep(ctx, d)
	after, afterErr := s.cpu()
	return float64(after-before) / float64(d), errors.Join(beforeErr, sleepErr, afterErr)
}

func (s *Stage) proc(file string) (string, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.server.PID(), file))
	return string(content), err
}
