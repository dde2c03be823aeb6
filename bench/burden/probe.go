package burden

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	probeURLVariable = "EVENTAIL_BENCH_PROBE_URL"
	probeKeyVariable = "EVENTAIL_BENCH_PROBE_KEY"
	probeInterval    = time.Second / 25
	// probePatience is how long a probe waits for its last answers and webhooks, before it calls them lost.
	probePatience = 30 * time.Second
)

// A Probe is a well-behaved customer: it publishes steadily, however late the answers are, and gets each event as a
// webhook. It runs in a process of its own, so that it doesn't wait for the burdens' goroutines or their garbage.
type Probe struct {
	customer *Customer
	cmd      *exec.Cmd
	stop     io.Closer
	output   *bufio.Reader
}

// A probeReport is what a probe's process prints at its end.
type probeReport struct {
	P99          Delays
	Acknowledged []string
	Failure      string
}

// StartProbe runs this program again as a probe, which ends with ctx at the latest.
func (c *Customer) StartProbe(ctx context.Context) (*Probe, error) {
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(os.Environ(), probeURLVariable+"="+c.site.url, probeKeyVariable+"="+c.key)
	cmd.Stderr = os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Probe{c, cmd, stdin, bufio.NewReader(stdout)}
	if _, err := p.output.ReadString('\n'); err != nil {
		return nil, fmt.Errorf("the probe didn't start: %w", errors.Join(err, cmd.Wait()))
	}
	return p, nil
}

// Stop returns the probe's p99. It fails if a publish failed, a webhook never came, or one took a second attempt.
func (p *Probe) Stop() (Delays, error) {
	var report probeReport
	if err := errors.Join(p.stop.Close(), gob.NewDecoder(p.output).Decode(&report), p.cmd.Wait()); err != nil {
		return Delays{}, fmt.Errorf("the probe gave no report: %w", err)
	}
	p.customer.remember(report.Acknowledged)
	if report.Failure != "" {
		return report.P99, errors.New(report.Failure)
	}
	return report.P99, nil
}

// IsProbe reports whether StartProbe started this process, which must then call RunProbe and nothing else.
func IsProbe() bool { return os.Getenv(probeURLVariable) != "" }

// RunProbe prints a line once it has subscribed, publishes until its input ends, and then prints its report.
func RunProbe() error {
	p := &prober{
		customer:  &Customer{site: &site{url: os.Getenv(probeURLVariable)}, key: os.Getenv(probeKeyVariable)},
		eventType: "probe." + rand.Text(),
		arrived:   map[string]time.Time{},
	}
	server := httptest.NewServer(p)
	defer server.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	subscription, err := p.customer.subscribe(ctx, server.URL, p.eventType, nil)
	if err != nil {
		return err
	}
	fmt.Println("subscribed")

	stop := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // a failure ends the input too
		close(stop)
		time.AfterFunc(probePatience, cancel)
	}()
	err = errors.Join(p.publishUntil(ctx, stop), p.awaitWebhooks(ctx), p.checkAttempts(subscription))
	report := probeReport{P99: p.p99(), Acknowledged: p.customer.ids()}
	if err != nil {
		report.Failure = err.Error()
	}
	return gob.NewEncoder(os.Stdout).Encode(report)
}

// A prober is the inside of a probe's process.
type prober struct {
	customer  *Customer
	eventType string

	mu        sync.Mutex
	publishes []timedPublish
	arrived   map[string]time.Time
}

type timedPublish struct {
	id             string
	sent, answered time.Time
}

func (p *prober) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = (&harness.Webhook{Header: r.Header, Body: body}).Verify(harness.Secret)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id := r.Header.Get("Webhook-Id")
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.arrived[id].IsZero() {
		p.arrived[id] = time.Now()
	}
}

func (p *prober) publishUntil(ctx context.Context, stop <-chan struct{}) error {
	newConnection := &http.Transport{DisableKeepAlives: true}
	beat := time.Tick(probeInterval)
	var publishes errgroup.Group
	for number := 0; ; number++ {
		r := request{path: "/v1/events", body: load.Event(p.eventType, number)}
		if number%10 == 0 {
			r.via = newConnection // which a server without descriptors can't take
		}
		publishes.Go(func() error { return p.publish(ctx, r) })
		select {
		case <-stop:
			return publishes.Wait()
		case <-beat:
		}
	}
}

func (p *prober) publish(ctx context.Context, r request) error {
	sent := time.Now()
	ids, err := p.customer.record(ctx, r)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publishes = append(p.publishes, timedPublish{ids[0], sent, time.Now()})
	return nil
}

func (p *prober) awaitWebhooks(ctx context.Context) error {
	for p.missing() > 0 {
		if Sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("%d webhooks had not arrived %s after the last publish", p.missing(), probePatience)
		}
	}
	return nil
}

func (p *prober) missing() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, publish := range p.publishes {
		if p.arrived[publish.id].IsZero() {
			count++
		}
	}
	return count
}

// checkAttempts fails if a delivery used up an attempt, since the receiver accepts every request.
func (p *prober) checkAttempts(subscription harness.Subscription) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	for cursor := ""; ; {
		var page struct {
			Deliveries []harness.Delivery `json:"deliveries"`
			NextCursor string             `json:"next_cursor"`
		}
		if err := p.customer.call(ctx, http.MethodGet, subscription.Path()+"/deliveries?limit=1000&cursor="+cursor, nil, &page); err != nil {
			return err
		}
		for _, delivery := range page.Deliveries {
			if delivery.Attempts > 1 || delivery.Attempts == 1 && delivery.Status != "succeeded" {
				return fmt.Errorf("a delivery to a healthy receiver used up an attempt: %+v", delivery.History)
			}
		}
		cursor = page.NextCursor
		if cursor == "" {
			return nil
		}
	}
}

// p99 counts a webhook that is still missing as if it arrived now.
func (p *prober) p99() Delays {
	p.mu.Lock()
	defer p.mu.Unlock()
	var answers, webhooks []time.Duration
	for _, publish := range p.publishes {
		arrived, ok := p.arrived[publish.id]
		if !ok {
			arrived = time.Now()
		}
		answers = append(answers, publish.answered.Sub(publish.sent))
		webhooks = append(webhooks, arrived.Sub(publish.sent))
	}
	return Delays{p99(answers), p99(webhooks)}
}

func p99(delays []time.Duration) time.Duration {
	if len(delays) == 0 {
		return probePatience // nothing was answered in that time
	}
	slices.Sort(delays)
	return delays[len(delays)*99/100]
}
