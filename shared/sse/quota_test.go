package sse

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/problem"
)

func callerIn(org, principal string) *access.Caller {
	return &access.Caller{Org: org, Principal: &access.Principal{Ref: access.Ref(principal)}, KeyID: org + principal}
}

// wantToOpen takes streams until one is refused.
func wantToOpen(t *testing.T, q *quota, caller *access.Caller, want int, code problem.Code, text string) {
	t.Helper()
	before := q.open()
	var err error
	for err == nil {
		err = q.take(caller)
	}
	refusal, _ := errors.AsType[*problem.Error](err)
	if opened := q.open() - before; opened != want || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Errorf("opened %d streams and got %s %q, want %d and %s %q", opened, refusal.Code, err, want, code, text)
	}
}

func TestTheLimitsOfAPrincipalAndItsOrganizationHold(t *testing.T) {
	q := newQuota(budget.NewPool(1000, 0.875))
	limited, other := callerIn("a", "limited"), callerIn("a", "other")
	limited.Limits.Streams, limited.OrgLimits.Streams, other.OrgLimits.Streams = new(2), new(5), new(5)
	wantToOpen(t, q, limited, 2, problem.CodeRateLimited, "limits.streams: this principal may have 2")
	wantToOpen(t, q, other, 3, problem.CodeRateLimited, "limits.streams: this organization may have 5")
	q.release(limited)
	wantToOpen(t, q, limited, 1, problem.CodeRateLimited, "limits.streams")
}

func TestNobodyTakesAllOfAServersDescriptors(t *testing.T) {
	descriptors := budget.NewPool(1024, 0.875)
	q := newQuota(descriptors)
	wantToOpen(t, q, callerIn("a", "first"), 784, problem.CodeRateLimited, "its share of this server's 1024 connections")
	wantToOpen(t, q, callerIn("a", "second"), 98, problem.CodeRateLimited, "its share")
	wantToOpen(t, q, callerIn("b", "first"), 108, problem.CodeRateLimited, "its share")
	for range 784 {
		q.release(callerIn("a", "first"))
	}
	if descriptors.Held() != 98+108 || q.open() != 98+108 {
		t.Errorf("%d streams hold %d descriptors, want %d", q.open(), descriptors.Held(), 98+108)
	}
}

func TestAKeyAndAServerReachTheirLimits(t *testing.T) {
	q := newQuota(budget.New(budget.DefaultMemory, 1<<16).Clients)
	wantToOpen(t, q, callerIn("a", "p"), 20_000, problem.CodeRateLimited, "this key has 20000")
	wantToOpen(t, q, callerIn("b", "p"), 20_000, problem.CodeRateLimited, "this key has 20000")
	for i := range 10 {
		for q.take(callerIn(fmt.Sprint(i), "p")) == nil {
		}
	}
	wantToOpen(t, q, callerIn("c", "p"), 0, problem.CodeUnavailable, "this server has 50000 streams")
}
