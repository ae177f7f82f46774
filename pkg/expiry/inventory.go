package expiry

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/pkg/certs"
)

// Standing is what a place says about whether its certificate still matters.
type Standing string

// The standings. The zero value is a certificate in use.
const (
	// Presented is the certificate that a server presents, or that comes first beside a key. Nothing beside it supersedes it.
	Presented Standing = "presented"
	// OldKubeletFile is a kubelet's file that is no longer the current one.
	OldKubeletFile Standing = "old-kubelet-file"
	// OldRevision is a static pod's earlier revision.
	OldRevision Standing = "old-revision"
	// InChain is a CA that comes with a leaf that rotates, and goes with it.
	InChain Standing = "in-chain"
	// TrustBundle is a root in a system's bundle of public roots.
	TrustBundle Standing = "trust-bundle"
)

// Sighting is a certificate's place, with what that place tells of it.
type Sighting struct {
	Location
	Origin   Origin   `json:"origin,omitempty"`
	Standing Standing `json:"standing,omitempty"`
	// RenewAt is when it will have been replaced with nobody's help. It is zero if it will not.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

func (s *Sighting) retired() bool { return s.Standing == OldKubeletFile || s.Standing == OldRevision }

// Entry is one certificate with all its places.
type Entry struct {
	certs.Certificate
	Sightings []Sighting `json:"sightings"`
}

// Inventory is what a scan saw, before judgement. The zero value is empty. As JSON it is the body of a host's report.
type Inventory struct {
	Entries  []*Entry  `json:"certificates"`
	Problems []Problem `json:"problems"`

	bySHA map[string]*Entry
	// reported is when each merged host looked.
	reported map[string]time.Time
}

// Add records a sighting. The first description of a certificate stands, so a host's report cannot alter one that was read here.
func (inv *Inventory) Add(c certs.Certificate, s Sighting) {
	if inv.bySHA == nil {
		inv.bySHA = map[string]*Entry{}
	}
	e := inv.bySHA[c.SHA256]
	if e == nil {
		e = &Entry{Certificate: c}
		inv.bySHA[c.SHA256] = e
		inv.Entries = append(inv.Entries, e)
	}
	if s.RenewAt.IsZero() && madeByOperator(&c) {
		s.Origin, s.RenewAt = FromOperator, FromOperator.RenewAt(&c)
	}
	e.Sightings = append(e.Sightings, s)
}

// Merge adds what a host saw at a time.
func (inv *Inventory) Merge(host string, at time.Time, other *Inventory) {
	if inv.reported == nil {
		inv.reported = map[string]time.Time{}
	}
	inv.reported[host] = at
	for _, e := range other.Entries {
		if e == nil {
			continue
		}
		for _, s := range e.Sightings {
			s.Host = host
			inv.Add(e.Certificate, s)
		}
	}
	for _, p := range other.Problems {
		p.Location.Host = host
		inv.Problems = append(inv.Problems, p)
	}
}

// problems returns each problem once. A file that is missing is one problem, however many name it.
func (inv *Inventory) problems() []Problem {
	what := func(p Problem) Location {
		if p.Location.Source == File {
			p.Location.Detail = ""
		}
		return p.Location
	}
	order := func(a, b Problem) int {
		return cmp.Or(compareLocations(what(a), what(b)), cmp.Compare(a.Message, b.Message))
	}
	sorted := slices.SortedFunc(slices.Values(inv.Problems), func(a, b Problem) int {
		return cmp.Or(order(a, b), cmp.Compare(b.Location.Detail, a.Location.Detail))
	})
	return slices.CompactFunc(sorted, func(a, b Problem) bool { return order(a, b) == 0 })
}
