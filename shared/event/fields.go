package event

import (
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/eventail-dev/eventail/shared/problem"
)

// CheckText returns a problem, naming field, unless text is fit to be a
// namespace, a principal's name or an idempotency key.
func CheckText(field, text string) error {
	switch {
	case len(text) > MaxTextBytes:
		return problem.Field(field, "is %d bytes long, and may be %d", len(text), MaxTextBytes)
	case !utf8.ValidString(text):
		return problem.Field(field, "is not valid UTF-8")
	case strings.ContainsFunc(text, unicode.IsControl):
		return problem.Field(field, "must hold no control characters")
	}
	return nil
}

// CheckName is CheckText for a workflow or an execution id, which filters list with commas.
func CheckName(field, name string) error {
	if strings.Contains(name, ",") {
		return problem.Field(field, "must hold no comma")
	}
	return CheckText(field, name)
}

// rfc3339 also accepts the offsets that strftime and PostgreSQL write: +0100 and +01.
var rfc3339 = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d):(\d\d)(\.\d+)?(?:([Zz])|([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?$`)

// ParseTime reads an RFC 3339 time into UTC, to the nanosecond. Its problems name field.
func ParseTime(field, text string) (time.Time, error) {
	match := rfc3339.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return time.Time{}, problem.Field(field, "%s is not an RFC 3339 time, such as 2026-03-01T10:00:00Z", problem.Quote(text))
	}
	date, minute, second := match[1], match[2], match[3]+match[4]
	utc, hours, minutes := match[5], match[6], match[7]
	offset := "Z"
	switch {
	case minutes != "":
		offset = hours + ":" + minutes
	case hours != "":
		offset = hours + ":00"
	case utc == "":
		return time.Time{}, problem.Field(field, "%s has no offset: end it with Z, or one such as +01:00", problem.Quote(text))
	}
	if match[3] == "60" {
		second = "59.999999999" // Go has no leap seconds
	}
	t, err := time.Parse(time.RFC3339, date+"T"+minute+":"+second+offset)
	t = t.UTC()
	if err != nil || t.Year() < 0 || t.Year() > 9999 {
		return time.Time{}, problem.Field(field, "%s is out of range", problem.Quote(text))
	}
	return t, nil
}
