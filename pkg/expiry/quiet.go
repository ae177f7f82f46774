package expiry

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// judge holds the rules that keep a certificate quiet in spite of its date. When in doubt, they do not apply.
type judge struct {
	rules    Rules
	ignore   patterns
	now      time.Time
	reported map[string]time.Time

	families  map[string][]*Entry // CAs, by their subject without its generation
	issued    map[string][]*Entry // by issuer
	operators []*Entry            // OpenShift's own signers
}

func newJudge(inv *Inventory, rules Rules, now time.Time) *judge {
	j := &judge{rules: rules, ignore: compile(rules.Ignore), now: now, reported: inv.reported,
		families: map[string][]*Entry{}, issued: map[string][]*Entry{}}
	for _, e := range inv.Entries {
		if e.IsCA {
			j.families[family(e)] = append(j.families[family(e)], e)
		}
		if e.IsCA && operatorSigner.MatchString(e.Subject) {
			j.operators = append(j.operators, e)
		}
		j.issued[e.Issuer] = append(j.issued[e.Issuer], e)
	}
	return j
}

// OpenShift ends each signer's name with the time at which it was made.
var generation = regexp.MustCompile(`@\d+`)

func family(ca *Entry) string { return generation.ReplaceAllString(ca.Subject, "") }

// excuse returns why nobody needs to act on a certificate, or "".
func (j *judge) excuse(e *Entry) string {
	if pattern := j.ignore.certificate(&e.Certificate); pattern != "" {
		return "ignored by --ignore " + pattern
	}
	if s := e.rotation(); s != nil && j.onSchedule(e, s) {
		return fmt.Sprintf("%s renews it by itself, by %s", origins[s.Origin].renewer, minute(s.RenewAt))
	}
	return j.unneeded(e)
}

// rotation returns the sighting that gives the certificate most time. Evidence at one place covers its copies.
func (e *Entry) rotation() (latest *Sighting) {
	// A host's report can be forged, so it is no excuse for what this scan saw itself.
	seenHere := slices.ContainsFunc(e.Sightings, func(s Sighting) bool { return s.Host == "" })
	for i := range e.Sightings {
		s := &e.Sightings[i]
		if !s.RenewAt.IsZero() && !s.retired() && (s.Host == "") == seenHere && (latest == nil || s.RenewAt.After(latest.RenewAt)) {
			latest = s
		}
	}
	return latest
}

// onSchedule goes by when the certificate was last seen: since a host reported, it may well have been renewed.
func (j *judge) onSchedule(e *Entry, s *Sighting) bool {
	var seen time.Time
	for i := range e.Sightings {
		at, reported := j.reported[e.Sightings[i].Host]
		if !reported {
			at = j.now
		}
		if !e.Sightings[i].retired() && at.After(seen) {
			seen = at
		}
	}
	// A renewal takes a little while, and the scan may fall into it.
	grace := time.Duration(min(lifetime(&e.Certificate)/100, 3600)) * time.Second
	return seen.Before(s.RenewAt.Add(grace)) && seen.Before(e.NotAfter)
}

// unneeded holds only if it holds at every place.
func (j *judge) unneeded(e *Entry) (why string) {
	successors := j.successors(e)
	superseded := false
	for i := range e.Sightings {
		s := &e.Sightings[i]
		var here string
		switch pattern := j.ignore.place(s.Location); {
		case pattern != "":
			here = "ignored by --ignore " + pattern
		case s.Standing == TrustBundle:
			here = "a public root in a system trust bundle"
		case s.Standing == OldKubeletFile:
			here = "superseded: the kubelet no longer uses this file"
		case s.Standing == OldRevision:
			here = "superseded: it is only in old static-pod revisions"
		case s.Standing == InChain && len(successors.cas) > 0, s.Standing != Presented && successors.places[s.Location]:
			here, superseded = "superseded: a valid successor is beside it, and no live certificate depends on it", true
		default:
			return ""
		}
		why = cmp.Or(why, here)
	}
	if superseded && j.hasDependant(e, successors.cas) {
		return ""
	}
	return why
}

type succession struct {
	cas    []*Entry
	places map[Location]bool
}

// successors returns the valid CAs of the same name that outlast ca.
func (j *judge) successors(ca *Entry) (s succession) {
	if !ca.IsCA {
		return s
	}
	s.places = map[Location]bool{}
	candidates := j.families[family(ca)]
	if strings.HasSuffix(ca.Subject, ",OU=openshift") && madeByOperator(&ca.Certificate) {
		candidates = j.operators // the installer's signers last a day, and their successors have other names
	}
	for _, other := range candidates {
		if other.NotAfter.After(ca.NotAfter) && other.NotAfter.After(j.now) && !other.NotBefore.After(j.now) {
			s.cas = append(s.cas, other)
			for i := range other.Sightings {
				s.places[other.Sightings[i].Location] = true
			}
		}
	}
	return s
}

// hasDependant reports whether a certificate in use will break when ca expires.
func (j *judge) hasDependant(ca *Entry, successors []*Entry) bool {
	// A successor with the same name and key vouches for everything that ca signed.
	if slices.ContainsFunc(successors, func(s *Entry) bool { return s.Subject == ca.Subject && s.KeyID != "" && s.KeyID == ca.KeyID }) {
		return false
	}
	return slices.ContainsFunc(j.issued[ca.Subject], func(e *Entry) bool {
		live := e.NotAfter.After(j.now) && slices.ContainsFunc(e.Sightings, func(s Sighting) bool { return !s.retired() })
		if !live || !e.IssuedBy(&ca.Certificate) || e.IsCA && family(e) == family(ca) {
			return false
		}
		s := e.rotation()
		return s == nil || !j.onSchedule(e, s) || s.RenewAt.After(ca.NotAfter)
	})
}
