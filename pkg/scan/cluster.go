package scan

import (
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/certs"
	"github.com/nodevouch/nodevouch/pkg/cluster"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// Cluster is the API server, as a scan reads it.
type Cluster interface {
	Credential(ctx context.Context) (cluster.Credential, error)
	ServerChain(ctx context.Context) ([][]byte, error)
	Holders(ctx context.Context, source expiry.Source, namespace string, each func(cluster.Holder)) error
	Renewals(ctx context.Context, namespace string) (map[string]cluster.Renewal, error)
	Kubelets(ctx context.Context) ([]cluster.Kubelet, error)
}

const parallelLists = 3

var (
	namespacedSources  = []expiry.Source{expiry.Secret, expiry.ConfigMap, expiry.Route}
	clusterWideSources = []expiry.Source{expiry.MutatingWebhook, expiry.ValidatingWebhook, expiry.APIService, expiry.CRD}
)

func (s *scanner) scanCluster(ctx context.Context, c Cluster) error {
	// These two come first: when the cluster cannot be asked, one of them has often expired.
	chain, err := c.ServerChain(ctx)
	if s.Cluster {
		s.recordChain(expiry.Location{Source: expiry.APIServer, Name: "kubernetes"}, chain, byContent)
		s.scanCredential(ctx, c)
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		s.problem(expiry.Location{Source: expiry.WholeScan}, expiry.Unreachable, "%v", err)
		return err
	}

	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	start := func(sources []expiry.Source, namespace string) {
		for _, source := range sources {
			lists.Go(func() error { s.scanObjects(ctx, c, source, namespace); return nil })
		}
	}
	if s.Cluster && len(s.Namespaces) == 0 {
		start(namespacedSources, "")
		start(clusterWideSources, "")
	}
	for _, namespace := range s.Namespaces {
		start(namespacedSources, namespace)
	}
	if s.Kubelets {
		s.scanKubelets(ctx, c)
	}
	return lists.Wait()
}

// Credential returns what is known of the credential with which a cluster is reached.
func Credential(ctx context.Context, c Cluster) *expiry.Inventory {
	s := &scanner{inventory: &expiry.Inventory{}}
	s.scanCredential(ctx, c)
	return s.inventory
}

func (s *scanner) scanCredential(ctx context.Context, c Cluster) {
	at := func(detail string) expiry.Location {
		return expiry.Location{Source: expiry.Credential, Name: "nodevouch", Detail: detail}
	}
	credential, err := c.Credential(ctx)
	if err != nil {
		s.problem(at(""), expiry.Unreadable, "%v", err)
		return
	}
	own := issuedBy(expiry.FromOwnKubeconfig)
	s.record(at("client certificate"), certs.Decode(credential.Certificate, nil), own)
	s.record(at("CA"), certs.Decode(credential.CA, nil), byContent)
	if token, expires := certs.FromToken(credential.Token); expires {
		if credential.Mounted {
			own = issuedBy(expiry.FromProjectedToken)
		}
		s.record(at("token"), certs.Found{Certificates: []certs.Certificate{token}}, own)
	}
}

func (s *scanner) scanObjects(ctx context.Context, c Cluster, source expiry.Source, namespace string) {
	o := objects{scanner: s, source: source, latest: map[string]int{}}
	if source == expiry.Secret {
		var err error
		o.renewals, err = c.Renewals(ctx, namespace)
		s.listFailed(ctx, expiry.CertManager, namespace, err)
	}
	s.listFailed(ctx, source, namespace, c.Holders(ctx, source, namespace, o.read))
	o.recordRevisions()
}

func (s *scanner) listFailed(ctx context.Context, source expiry.Source, namespace string, err error) {
	at := expiry.Location{Source: source, Name: namespace}
	switch {
	case err == nil || ctx.Err() != nil:
	case cluster.IsForbidden(err):
		s.problem(at, expiry.Forbidden, "%v", err)
	default:
		s.problem(at, expiry.Unreadable, "%v", err)
	}
}

// objects is the scan of one list.
type objects struct {
	*scanner
	source   expiry.Source
	renewals map[string]cluster.Renewal

	// Whether a revision is old shows only at the end of the list.
	revisions []revision
	latest    map[string]int // by namespace
}

type revision struct {
	namespace string
	number    int
	at        expiry.Location
	found     certs.Found
}

func (o *objects) read(h cluster.Holder) {
	name := path.Join(h.Namespace, h.Name)
	number := revisionOf(h)
	if number > o.latest[h.Namespace] {
		o.latest[h.Namespace] = number
	}
	keep := func(detail string, found certs.Found, tell evidence) {
		at := expiry.Location{Source: o.source, Name: name, Detail: detail}
		if number == 0 {
			o.record(at, found, tell)
		} else if len(found.Certificates)+len(found.Problems) > 0 {
			o.revisions = append(o.revisions, revision{h.Namespace, number, at, found})
		}
	}
	passwords := append(passwordsIn(h), o.Passwords...)

	for _, v := range h.Values {
		// One that does not parse is a template or a script; the decoder still finds what it embeds.
		references, _, _ := readKubeconfig(text.Decode(v.Data))
		var parts []certs.Found
		for n, r := range references {
			// A path means nothing outside the pod that mounts it.
			parts = append(parts, certs.Decode([]byte(r.data), passwords))
			keep(v.Key+": "+r.detail, parts[n], byContent)
		}
		found := besides(certs.Decode(v.Data, passwords), parts)
		if len(found.Certificates)+len(found.Problems) > 0 {
			keep(v.Key, found, o.evidenceIn(h, name, v.Key))
		} else if o.source == expiry.Secret && v.Key == "tls.crt" {
			o.expect(expiry.Location{Source: o.source, Name: name, Detail: v.Key}, v.Data, byContent)
		}
	}
}

// passwordsIn finds the password that operators such as Strimzi keep beside a key store.
func passwordsIn(h cluster.Holder) (passwords []string) {
	const most, longest = 8, 256
	for _, v := range h.Values {
		if strings.Contains(strings.ToLower(v.Key), "pass") && len(v.Data) <= longest && len(passwords) < most {
			passwords = append(passwords, strings.TrimRight(string(v.Data), "\r\n"))
		}
	}
	return passwords
}

func (o *objects) recordRevisions() {
	for _, r := range o.revisions {
		if r.number < o.latest[r.namespace] {
			o.record(r.at, r.found, always(expiry.Sighting{Standing: expiry.OldRevision}))
		} else {
			o.record(r.at, r.found, byContent)
		}
	}
}
