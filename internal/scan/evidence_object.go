package scan

import (
	"strconv"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/pkg/certs"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// evidenceIn says what an object's labels and annotations tell of the certificates under one key.
func (o *objects) evidenceIn(h cluster.Holder, name, key string) evidence {
	annotated := func(key string) bool { return h.Annotations[key] != "" }
	managed := h.Labels["auth.openshift.io/managed-certificate-type"]
	switch {
	case o.source == expiry.ConfigMap &&
		(h.Labels["config.openshift.io/inject-trusted-cabundle"] == "true" && key == "ca-bundle.crt" || name == "openshift-config-managed/trusted-ca-bundle"):
		return trustBundle
	case o.source != expiry.Secret:
		return byContent
	case name == "default/router-certs" || name == "default/registry-certificates":
		return issuedBy(expiry.FromOpenShift3App)
	case key != "tls.crt":
		// ca.crt beside a leaf that rotates is the issuer's own, which nothing here renews.
		return byContent
	case annotated("cert-manager.io/certificate-name"):
		return o.certManager(name)
	case managed == "signer" || managed == "target" || annotated("auth.openshift.io/certificate-not-after"):
		return renewing(expiry.FromOperator, func(c *certs.Certificate) time.Time {
			// The operator lets a new signer age by a tenth of the period before it uses it.
			refresh, err := time.ParseDuration(h.Annotations["certificates.openshift.io/refresh-period"])
			if early := c.NotBefore.Add(refresh + refresh/10); err == nil && refresh > 0 && early.Before(expiry.FromOperator.RenewAt(c)) {
				return early
			}
			return time.Time{}
		})
	case annotated("service.beta.openshift.io/originating-service-name") || annotated("service.alpha.openshift.io/originating-service-name"):
		return issuedBy(expiry.FromServiceCA)
	}
	return byContent
}

func (o *objects) certManager(secret string) evidence {
	renewal, kept := o.renewals[secret]
	if renewal.Disabled || !kept && o.renewals != nil {
		return issuedBy(expiry.FromNoCertificate) // the annotation outlives the Certificate
	}
	return renewing(expiry.FromCertManager, func(c *certs.Certificate) time.Time {
		switch {
		case !renewal.At.IsZero() && renewal.NotAfter.Equal(c.NotAfter):
			return renewal.At
		case renewal.Before > 0 && c.NotAfter.Add(-renewal.Before).After(c.NotBefore):
			return c.NotAfter.Add(-renewal.Before)
		case 0 < renewal.BeforePercent && renewal.BeforePercent < 100:
			return expiry.AtFraction(c, 100-renewal.BeforePercent, 100)
		}
		return time.Time{}
	})
}

// renewing is issuedBy for an object that may state its own time. A zero time leaves the origin's.
func renewing(origin expiry.Origin, stated func(*certs.Certificate) time.Time) evidence {
	return func(all []certs.Certificate, n int) expiry.Sighting {
		sighting := issuedBy(origin)(all, n)
		if at := stated(&all[0]); n == 0 && !at.IsZero() {
			sighting.RenewAt = at
		}
		return sighting
	}
}

// revisionOf returns the static-pod revision that an object is a copy for, or 0.
// The owner tells, not the name: user-serving-cert-000 is no revision.
func revisionOf(h cluster.Holder) int {
	for _, owner := range h.OwnerConfigMaps {
		if number, ok := strings.CutPrefix(owner, "revision-status-"); ok {
			n, _ := strconv.Atoi(number)
			return max(n, 0)
		}
	}
	return 0
}
