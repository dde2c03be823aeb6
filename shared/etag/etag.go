// Package etag names the versions of a record, so that a change can be made to
// depend on the version that its author saw (RFC 9110, section 13.1).
//
// A tag is derived from the record and is not stored, so it also follows the
// changes of a process that knows nothing of tags.
package etag

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/problem"
)

// A Tag names one version of a record.
type Tag string

const (
	// Absent is the tag of a record that doesn't exist, or that the caller may not see.
	Absent Tag = ""
	// Any stands for every version in a Condition.
	Any Tag = "*"
)

// Of returns the tag of a record with these fields. It panics if JSON can't hold them.
func Of(fields ...any) Tag {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, fields); err != nil {
		panic(fmt.Sprintf("encode a tag's fields: %v", err))
	}
	return Tag(fmt.Sprintf("%x", hash.Sum(nil)[:12]))
}

// A Condition is what a change requires of its record.
type Condition struct {
	// Match, unless empty, are the versions that may be changed.
	Match []Tag
	// NoneMatch are the versions that may not.
	NoneMatch []Tag
}

// Always requires nothing.
var Always Condition

// Check returns a problem unless the record, which a message calls what, may be changed.
// Call it with the version that the write is conditional on.
func (c Condition) Check(what string, current Tag) error {
	switch {
	case len(c.Match) > 0 && current == Absent:
		return problem.New(problem.CodePreconditionFailed, "gone", "If-Match: the %s no longer exists", what)
	case len(c.Match) > 0 && !includes(c.Match, current):
		return problem.New(problem.CodePreconditionFailed, "changed", "If-Match: the %s has changed since it was read; read it again", what)
	case current != Absent && includes(c.NoneMatch, current):
		return problem.New(problem.CodePreconditionFailed, "already_exists", "If-None-Match: the %s exists already", what)
	}
	return nil
}

// Gone turns a lookup's "not found" into the failure of the condition, if that needs the record.
func (c Condition) Gone(what string, err error) error {
	if len(c.Match) > 0 && problem.Is(err, problem.CodeNotFound) {
		return c.Check(what, Absent)
	}
	return err
}

func includes(tags []Tag, tag Tag) bool {
	return slices.Contains(tags, Any) || slices.Contains(tags, tag)
}
