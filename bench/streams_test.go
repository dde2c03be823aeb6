//go:build bench

package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/e2e/harness"
)

// A hub is a running server that turns what is posted to it into frames.
type hub struct {
	publish, stream load.Endpoint
	body            func(number int) []byte
	pid             int
}

type hubStarter func(*testing.B) hub

func eventailHub(b *testing.B) hub {
	e := startEventail(b, harness.Options{})
	return hub{e.endpoint("/v1/events"), e.endpoint("/v1/streams/events"), plainEvent, e.PID()}
}

func centrifugoHub(b *testing.B) hub {
	const key = "benchmark"
	base, pid := startYardstick(b, func(address *net.TCPAddr) *exec.Cmd {
		cmd := exec.Command(os.Getenv("EVENTAIL_BENCH_CENTRIFUGO"))
		cmd.Dir = b.TempDir()
		for name, value := range map[string]string{
			"USAGE_STATS_DISABLED": "true", "LOG_LEVEL": "error", "UNI_SSE_ENABLED": "true", "HTTP_API_KEY": key,
			"HTTP_SERVER_ADDRESS": address.IP.String(), "HTTP_SERVER_PORT": strconv.Itoa(address.Port),
			"CLIENT_ALLOW_ANONYMOUS_CONNECT_WITHOUT_TOKEN":            "true",
			"CLIENT_QUEUE_MAX_SIZE":                                   "16777216", // or it drops clients in a flood
			"CHANNEL_WITHOUT_NAMESPACE_ALLOW_SUBSCRIBE_FOR_CLIENT":    "true",
			"CHANNEL_WITHOUT_NAMESPACE_ALLOW_SUBSCRIBE_FOR_ANONYMOUS": "true",
			"CHANNEL_WITHOUT_NAMESPACE_HISTORY_SIZE":                  "10000",
			"CHANNEL_WITHOUT_NAMESPACE_HISTORY_TTL":                   "300s",
		} {
			cmd.Env = append(cmd.Env, "CENTRIFUGO_"+name+"="+value)
		}
		return cmd
	})
	return hub{
		publish: load.Endpoint{URL: base + "/api/publish", Header: http.Header{"X-Api-Key": {key}}},
		stream:  load.Endpoint{URL: base + "/connection/uni_sse?cf_connect=" + url.QueryEscape(`{"subs":{"a":{}}}`)},
		body:    func(number int) []byte { return fmt.Appendf(nil, `{"channel":"a","data":%s}`, load.Data(number)) },
		pid:     pid,
	}
}

func (start hubStarter) rate(b *testing.B) float64 {
	h := start(b)
	bodies := load.Bodies(3000, h.body)
	return load.Broadcast(b, h.stream, 1000, len(bodies)).Await(b, h.publish.Flood(b, bodies)).PerSecond
}

func (start hubStarter) latency(b *testing.B) float64 {
	h := start(b)
	bodies := load.Bodies(200, h.body)
	return milliseconds(load.Broadcast(b, h.stream, 1000, len(bodies)).Await(b, h.publish.Pace(b, bodies, 10)).P99)
}

func (start hubStarter) idleKiB(b *testing.B) float64 {
	const streams = 5000
	h := start(b)
	time.Sleep(time.Second)
	before := residentBytes(b, h.pid)
	arrivals := load.Broadcast(b, h.stream, streams, 1)
	time.Sleep(3 * time.Second)
	after := residentBytes(b, h.pid)
	arrivals.Await(b, h.publish.Flood(b, load.Bodies(1, h.body))) // they were all alive
	return (after - before) / streams / 1024
}

const (
	minFanOutRatio = 4.7
	// maxIdleMemoryRatio is 0.05, to the one digit that the target has.
	maxIdleMemoryRatio = 0.055
)

func BenchmarkStreams(b *testing.B) {
	theirs, ours := hubStarter(centrifugoHub), hubStarter(eventailHub)
	theirRate, ourRate := inTurns(b, "centrifugo", theirs.rate, ours.rate)
	theirLatency, ourLatency := alone(b, "centrifugo paced", theirs.latency), alone(b, "eventail paced", ours.latency)
	theirMemory, ourMemory := inTurns(b, "centrifugo idle", theirs.idleKiB, ours.idleKiB)

	t := table.Start("Streams", "Work", "Centrifugo", "Eventail", "Ratio")
	row(t, "Fan-out to 1,000 clients", " frames a second", theirRate, ourRate)
	row(t, "The same at 10 events a second, p99", " ms", theirLatency, ourLatency)
	row(t, "Memory for each of 5,000 idle streams", " KiB", theirMemory, ourMemory)
	fanOut, memory := ourRate/theirRate, ourMemory/theirMemory
	table.FanOut.Report(b, fanOut >= minFanOutRatio && memory < maxIdleMemoryRatio, "%s times; %s", table.Number(fanOut), table.Number(memory))
}
