package ingest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eventail-dev/eventail/shared/access"
)

// A Principal names who publishes a source's records.
type Principal struct {
	Org  string `json:"organization"`
	Name string `json:"principalId"`
}

func (p Principal) String() string { return p.Org + "/" + p.Name }

// ParsePrincipal reads ORGANIZATION/ID, or an ID of the default organization.
func ParsePrincipal(text string) (Principal, error) {
	p := Principal{Org: access.DefaultOrg, Name: strings.TrimSpace(text)}
	if org, id, ok := strings.Cut(p.Name, "/"); ok {
		p = Principal{org, id}
	}
	return p, cmp.Or(access.CheckID("organization", p.Org), access.CheckID("principal", p.Name))
}

// Sources says who publishes the records of each table or queue.
type Sources map[string]Principal

// ParseSources reads SOURCE=PRINCIPAL pairs. Each text may hold several, separated by commas.
func ParseSources(texts ...string) (Sources, error) {
	sources := Sources{}
	for pair := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		source, name, ok := strings.Cut(pair, "=")
		source = strings.TrimSpace(source)
		if !ok || source == "" {
			return nil, fmt.Errorf("%q is not a source, = and the principal that publishes its events", pair)
		}
		if _, taken := sources[source]; taken {
			return nil, fmt.Errorf("%q is given twice", source)
		}
		principal, err := ParsePrincipal(name)
		if err != nil {
			return nil, err
		}
		sources[source] = principal
	}
	return sources, nil
}
