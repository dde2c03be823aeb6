package api

import (
	"net/http"
	"strings"

	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/problem"
)

// tagged is an answer with the ETag of the record that it shows.
type tagged[T any] struct {
	ETag string `header:"ETag" doc:"Names this version, for If-Match."`
	Body T
}

func replyTagged[T any](tag etag.Tag, body T) (*tagged[T], error) {
	return &tagged[T]{`"` + string(tag) + `"`, body}, nil
}

// conditionOf reads If-Match and If-None-Match (RFC 9110, section 13.1).
func conditionOf(header http.Header) (etag.Condition, error) {
	condition := etag.Condition{Match: tagsIn(header, "If-Match"), NoneMatch: tagsIn(header, "If-None-Match")}
	if len(header.Values("If-Match")) > 0 && len(condition.Match) == 0 {
		return condition, problem.Empty("If-Match", "change any version")
	}
	return condition, nil
}

// tagsIn also takes a tag that a shell has stripped of its quotes, and one that is marked as weak:
// a proxy that compresses an answer adds that mark, and the tag still names the version.
func tagsIn(header http.Header, name string) []etag.Tag {
	return mapSlice(listIn(header, name), func(member string) etag.Tag {
		return etag.Tag(strings.Trim(strings.TrimPrefix(member, "W/"), `"`))
	})
}
