package e2e_test

import (
	"compress/gzip"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func gzipped(t *testing.T, level int, text string) string {
	t.Helper()
	var packed strings.Builder
	writer, err := gzip.NewWriterLevel(&packed, level)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal("gzip failed:", err)
	}
	return packed.String()
}

func TestAGzipBodyIsReadAsThePlainOneIs(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t).WithHeader("Content-Type", "application/json").WithHeader("Idempotency-Key", "k")
	const body = `{"type":"a","data":{"é":1.10,"n":9007199254740993}}`
	plain := admin.Publish(t, body)
	for _, encoding := range []string{"gzip", "GZIP", "x-gzip", "identity, gzip"} {
		packing := admin.WithHeader("Content-Encoding", encoding)
		harness.WantEvents(t, encoding, []harness.Event{packing.Publish(t, gzipped(t, gzip.BestSpeed, "\uFEFF"+body))}, plain)
		packing.Put(t, "/v1/principals/p", gzipped(t, gzip.BestSpeed, `{"permissions":[]}`)).Want(200)
	}
	for _, encoding := range []string{"identity", "UTF-8", ""} {
		harness.WantEvents(t, encoding, []harness.Event{admin.WithHeader("Content-Encoding", encoding).Publish(t, body)}, plain)
	}
}

func TestTheLimitIsOnWhatABodyUnpacksTo(t *testing.T) {
	t.Parallel()
	packing := harness.NewOrg(t).WithHeader("Content-Encoding", "gzip")
	const event = `{"type":"a"}`
	full := event + strings.Repeat(" ", 1024*kib-len(event))
	for _, level := range []int{gzip.NoCompression, gzip.BestSpeed} {
		packing.Post(t, "/v1/events", gzipped(t, level, full)).Want(201)
		packing.Post(t, "/v1/events", gzipped(t, level, full+" ")).WantError(413)
	}
	bomb := strings.Repeat(gzipped(t, gzip.BestCompression, full), 800)
	packing.Post(t, "/v1/events", bomb).WantError(413, "unpack")
}

func TestABodyThatCannotBeUnpackedIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	const event = `{"type":"a"}`
	packed := gzipped(t, gzip.BestSpeed, event)
	for _, test := range []struct{ encoding, body, mention string }{
		{"br", event, `"br"`},
		{"gzip, zstd", packed, `"zstd"`},
		{"gzip, gzip", gzipped(t, gzip.BestSpeed, packed), "twice"},
		{"gzip", event, "the body is not"},
		{"gzip", packed[:len(packed)-4], "cut short"},
		{"", packed, "is missing"},
	} {
		admin.WithHeader("Content-Encoding", test.encoding).Post(t, "/v1/events", test.body).WantError(400, "Content-Encoding", test.mention)
	}
	harness.WantEvents(t, "the feed", admin.Feed(t, ""))
}
