package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/problem"
)

var patternGrammar = regexp.MustCompile(`^[\w*-]+(\.[\w*-]+)*$`)

func FuzzPattern(f *testing.F) {
	f.Add("job.*", "job.done")
	f.Add("*a*a.*", "aa.a")
	f.Add("a..b", "a\n")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		valid := len(pattern) <= MaxTypeLength && patternGrammar.MatchString(pattern)
		if err := CheckPatterns("types", []string{pattern}); (err == nil) != valid {
			t.Fatalf("CheckPatterns(%q) = %v", pattern, err)
		}
		if !valid {
			return
		}
		oracle := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		// The second name always matches, which a random one seldom does.
		for _, name := range []string{name, strings.ReplaceAll(pattern, "*", name[:min(len(name), 8)])} {
			if got := MatchType(pattern, name); got != oracle.MatchString(name) {
				t.Fatalf("MatchType(%q, %q) = %t", pattern, name, got)
			}
		}
	})
}

// FuzzDraft has the standard library read both what went in and what comes out.
func FuzzDraft(f *testing.F) {
	f.Add([]byte(`{"type":"a"}`))
	f.Add([]byte(`{"type":"a.b","namespace":"\u00e9\"","workflow":"w","executionId":null,"principalId":"p",
		"idempotencyKey":"k","occurredAt":"2026-03-01T10:00:00+01:00","data":{"n": 1e400, "n": ["\ud800"]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		draft, err := ParseDraft(body)
		if err != nil {
			if _, ok := errors.AsType[*problem.Error](err); !ok {
				t.Fatalf("%q is refused with %v, which is not for a client", body, err)
			}
			return
		}
		recorded := draft.AppendJSON(nil, "id", time.Unix(0, 0))
		if bytes.ContainsAny(recorded, "\r\n") || len(recorded) > draft.MaxSize() {
			t.Fatalf("%q is not one line of up to %d bytes", recorded, draft.MaxSize())
		}
		type fields struct {
			Type, Namespace, Workflow, ExecutionID, PrincipalID string
		}
		var in, out struct {
			fields
			Data json.RawMessage
		}
		in.Data = []byte("{}")
		var data bytes.Buffer
		body = bytes.TrimPrefix(body, []byte("\ufeff"))
		if err := errors.Join(json.Unmarshal(body, &in), json.Unmarshal(recorded, &out), json.Compact(&data, in.Data)); err != nil {
			t.Fatalf("%q became %q: %v", body, recorded, err)
		}
		if in.fields != out.fields || !bytes.Equal(data.Bytes(), out.Data) {
			t.Fatalf("%q became %q", body, recorded)
		}
	})
}

func FuzzTime(f *testing.F) {
	f.Add("2026-03-01T10:00:00.123456789-11:30")
	f.Add(" 2016-12-31 23:59:60+01")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime("at", text)
		oracle, oracleErr := time.Parse(time.RFC3339, text)
		if err != nil {
			// The standard library also accepts some text that RFC 3339 doesn't, so only its own output must pass.
			_, offset := oracle.Zone()
			inRange := oracle.UTC().Year() >= 0 && oracle.UTC().Year() <= 9999 && max(offset, -offset) < 24*60*60
			if oracleErr == nil && inRange && oracle.Format(time.RFC3339Nano) == text {
				t.Fatalf("%q is refused: %v", text, err)
			}
			return
		}
		if oracleErr == nil && !got.Equal(oracle) {
			t.Fatalf("%q is read as %v, want %v", text, got, oracle)
		}
		if again, err := ParseTime("at", got.Format(time.RFC3339Nano)); err != nil || !again.Equal(got) {
			t.Fatalf("%v came back as %v, %v", got, again, err)
		}
	})
}
