package scan

import (
	"github.com/nodevouch/nodevouch/pkg/certs"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// evidence says what a place tells of the nth of the certificates in it. It need not set the Location.
type evidence func(all []certs.Certificate, n int) expiry.Sighting

// issuedBy is the evidence of a place whose first certificate comes from origin.
// The others are its chain, which does not renew with it, but is replaced with it.
func issuedBy(origin expiry.Origin) evidence {
	return func(all []certs.Certificate, n int) expiry.Sighting {
		renewAt := origin.RenewAt(&all[0])
		switch {
		case n == 0:
			return expiry.Sighting{Origin: origin, RenewAt: renewAt}
		case renewAt.IsZero():
			return expiry.Sighting{}
		}
		return expiry.Sighting{Standing: expiry.InChain}
	}
}

// always is the evidence of a place that says the same of everything in it.
func always(sighting expiry.Sighting) evidence {
	return func([]certs.Certificate, int) expiry.Sighting { return sighting }
}

// trustBundle is the evidence of a system's bundle. Public roots live for decades, and most that administrators add for ten years or less.
func trustBundle(all []certs.Certificate, n int) expiry.Sighting {
	const leastYears = 11
	if c := &all[n]; c.IsCA && c.Subject == c.Issuer && c.NotAfter.After(c.NotBefore.AddDate(leastYears, 0, 0)) {
		return expiry.Sighting{Standing: expiry.TrustBundle}
	}
	return expiry.Sighting{}
}

// byContent is the evidence of a place that says nothing. Many applications carry
// a copy of the public roots, which are known by their number.
func byContent(all []certs.Certificate, n int) expiry.Sighting {
	if leastRoots := 50; len(all) >= leastRoots {
		return trustBundle(all, n)
	}
	return expiry.Sighting{}
}
