package scan

import (
	"strings"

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

// inUse is the evidence of a file that a configuration names, which is therefore no leftover.
func inUse(tell evidence) evidence {
	return func(all []certs.Certificate, n int) expiry.Sighting {
		if sighting := tell(all, n); sighting.Standing != expiry.OldKubeletFile {
			return sighting
		}
		return expiry.Sighting{}
	}
}

// kubeletServing tells a certificate that the kubelet asked the cluster for from one that it made itself, as NAME@TIME.
func kubeletServing(all []certs.Certificate, n int) expiry.Sighting {
	switch name := certs.CommonName(all[0].Subject); {
	case strings.HasPrefix(name, "system:node:"):
		return issuedBy(expiry.FromKubelet)(all, n)
	case strings.Contains(name, "@"):
		return expiry.Sighting{Origin: expiry.FromKubeletItself}
	}
	return expiry.Sighting{}
}

// presents reports whether a place's first certificate is one that a server sends, or that lies beside its key.
func presents(at expiry.Location, found certs.Found) bool {
	served := at.Source == expiry.Endpoint || at.Source == expiry.Kubelet || at.Source == expiry.APIServer
	return served || found.Other || at.Detail == "tls.crt"
}
