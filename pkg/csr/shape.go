package csr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// No kubelet makes a request that fails for its form, so these share a remedy.
const notAKubelet = "no kubelet asks this way, so find out who filed it and delete it"

func wellFormed(c *review) *objection {
	if c.malformed != nil {
		return refuse(malformedRequest, "spec.request cannot be read (%s); %s", text.Line(c.malformed.Error()), notAKubelet)
	}
	return nil
}

func selfSigned(c *review) *objection {
	if !c.signed {
		return refuse(badSignature, "spec.request is not signed by its own key; %s", notAKubelet)
	}
	return nil
}

func nodeSubject(c *review) *objection {
	if c.subject != "" {
		return refuse(wrongSubject, "the subject is %s, not exactly O=system:nodes, CN=system:node:NAME; %s",
			text.Quote(c.subject), notAKubelet)
	}
	return nil
}

func validNodeName(c *review) *objection {
	if !instance.ValidName(c.Node) {
		return refuse(invalidNodeName, "%s cannot be the name of a Node; give the host a DNS name", text.Quote(c.Node))
	}
	return nil
}

func kubeletUsages(c *review) *objection {
	want := []string{"client auth", "digital signature"}
	if c.kind == Serving {
		want = []string{"digital signature", "server auth"}
	}
	got := slices.Compact(slices.Sorted(slices.Values(c.Usages)))
	got = slices.DeleteFunc(got, func(usage string) bool { return usage == "key encipherment" })
	if !slices.Equal(got, want) {
		return refuse(wrongUsages, "the usages are %s, not %q with or without key encipherment; %s",
			text.Quote(strings.Join(c.Usages, ", ")), strings.Join(want, ", "), notAKubelet)
	}
	return nil
}

func notACA(c *review) *objection {
	if c.wantsCA {
		return refuse(caRequested, "an extension asks for the right to sign certificates; %s", notAKubelet)
	}
	return nil
}

func rightRequester(c *review) *objection {
	switch {
	case c.joining() && !c.mayBootstrap(c.Request):
		return refuse(wrongRequester, "%s is no bootstrap identity; if new nodes use it, add it or group:NAME to --requester",
			text.Quote(c.Username))
	case !c.joining() && !c.FromNode():
		return refuse(wrongRequester, "%s filed it, and only %s in the group system:nodes may; %s",
			text.Quote(c.Username), text.Quote(c.commonName), notAKubelet)
	}
	return nil
}

func fittingSANs(c *review) *objection {
	switch sans := c.sans(); {
	case c.kind != Serving && len(sans) > 0:
		return refuse(unexpectedSAN, "a client request has the SAN %s; %s", text.Quote(sans[0]), notAKubelet)
	case c.kind == Serving && len(sans) == 0:
		return refuse(missingSAN, "a serving request has no SAN; check that the Node has addresses")
	case len(c.otherSANs) > 0:
		return refuse(unsupportedSAN, "the SAN %s is neither a DNS name nor an address; %s", text.Quote(sans[0]), notAKubelet)
	}
	return nil
}

// noReservedSAN holds whatever the cloud or --allow-san says: on many clusters
// one CA signs for kubelets and for the API server.
func noReservedSAN(c *review) *objection {
	for _, name := range c.DNSNames {
		var what string
		switch {
		case strings.Contains(name, "*"):
			what = "a wildcard"
		case serviceName(name):
			what = "the name of a Service"
		case name != c.Node && apiName(name, c.APIHost):
			what = "the name of the API server"
		default:
			continue
		}
		return refuse(forbiddenSAN, "the SAN %s is %s, which no node may have; take it out of the Node's addresses",
			text.Quote(name), what)
	}
	return nil
}

func serviceName(name string) bool {
	for _, api := range []string{"kubernetes", "openshift"} {
		if name == api || name == api+".default" || strings.HasPrefix(name, api+".default.svc.") {
			return true
		}
	}
	return strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".svc.cluster.local")
}

// apiName knows that OpenShift serves its API as both api.DOMAIN and api-int.DOMAIN.
func apiName(name, apiHost string) bool {
	external := func(host string) string {
		if domain, ok := strings.CutPrefix(host, "api-int."); ok {
			return "api." + domain
		}
		return host
	}
	return external(name) == external(apiHost)
}

// kindMayBeOn spares the cloud a question. Only the Node tells bootstrap from rejoin, so kindIsOn has the last word.
func kindMayBeOn(c *review) *objection {
	if c.joining() && (slices.Contains(c.Kinds, Bootstrap) || slices.Contains(c.Kinds, Rejoin)) {
		return nil
	}
	return kindIsOn(c)
}

func kindIsOn(c *review) *objection {
	if !slices.Contains(c.Kinds, c.kind) {
		return refuse(kindDisabled, "%s requests are switched off; add %[1]s to --kinds, or %s", c.kind, c.byHand())
	}
	return nil
}

func (c *review) byHand() string {
	return fmt.Sprintf("check it and run: kubectl certificate approve %s", text.Word(c.Name))
}
