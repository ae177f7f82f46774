package csr

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// Policy is the operator's side of the rule. The zero value approves nothing.
type Policy struct {
	Kinds   []Kind
	Members instance.Membership
	// Requesters may file bootstrap and rejoin requests: user names, or group:NAME.
	Requesters []string
	AllowSANs  []SANPattern
	// Window is how long after its start an instance may ask to join.
	Window time.Duration
	// APIHost is the host name or address of the API server.
	APIHost string
	// APISANs are the addresses and normalised names in its certificate. AllowSANs allows none of them, nor APIHost.
	APISANs []string
	// OnlyNames and OnlyIDs are the machines that the operator named, if any.
	// They restrict the rule to those machines, and ease it for them.
	OnlyNames, OnlyIDs map[string]bool
}

// Restricted reports whether the operator named machines.
func (p *Policy) Restricted() bool { return len(p.OnlyNames)+len(p.OnlyIDs) > 0 }

func (p *Policy) mayBootstrap(r *Request) bool {
	return slices.ContainsFunc(p.Requesters, func(allowed string) bool {
		if group, ok := strings.CutPrefix(allowed, "group:"); ok {
			return slices.Contains(r.Groups, group)
		}
		return allowed == r.Username
	})
}

// SANPattern matches SANs that the operator allows though the cloud does not vouch for them.
type SANPattern struct {
	prefix netip.Prefix
	labels []string
}

const hostPlaceholder = "{host}"

// ParseSANPattern reads an address, a CIDR range or a DNS name. In a name, *
// stands for any text within one label, and {host} for the node's first label.
func ParseSANPattern(s string) (SANPattern, error) {
	if addr, err := netip.ParseAddr(s); err == nil {
		addr = addr.Unmap()
		return SANPattern{prefix: netip.PrefixFrom(addr, addr.BitLen())}, nil
	}
	if prefix, err := netip.ParsePrefix(s); err == nil {
		return SANPattern{prefix: prefix}, nil
	}
	name := instance.Normalize(s)
	if !instance.ValidName(strings.NewReplacer("*", "x", hostPlaceholder, "x").Replace(name)) {
		return SANPattern{}, fmt.Errorf("%s is not an address, a CIDR range or a DNS name", text.Quote(s))
	}
	return SANPattern{labels: strings.Split(name, ".")}, nil
}

func (p *Policy) isAPI(san string) bool {
	_, domain, _ := strings.Cut(san, ".")
	return san == p.APIHost || slices.Contains(p.APISANs, san) || slices.Contains(p.APISANs, "*."+domain)
}

func (p *Policy) allowsAddress(addr netip.Addr) bool {
	return !p.isAPI(addr.String()) && slices.ContainsFunc(p.AllowSANs, func(s SANPattern) bool { return s.prefix.Contains(addr) })
}

func (p *Policy) allowsName(name, node string) bool {
	return !p.isAPI(name) && slices.ContainsFunc(p.AllowSANs, func(s SANPattern) bool {
		return slices.EqualFunc(s.labels, strings.Split(name, "."), func(pattern, label string) bool {
			ok, _ := path.Match(strings.ReplaceAll(pattern, hostPlaceholder, instance.Short(node)), label)
			return ok
		})
	})
}
