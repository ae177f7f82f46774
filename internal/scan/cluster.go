package scan

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/pkg/certs"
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
		ca := s.scanCredential(ctx, c)
		s.record(credentialPart("CA"), certs.Decode(ca, nil), byContent)
	}
	if err != nil {
		s.problem(expiry.Location{Source: expiry.WholeScan}, expiry.Unreachable, "%v", err)
		return err
	}

	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	if s.Cluster && len(s.Namespaces) == 0 {
		for _, source := range slices.Concat(namespacedSources, clusterWideSources) {
			lists.Go(func() error { s.scanObjects(ctx, c, source, ""); return nil })
		}
	}
	for _, namespace := range s.Namespaces {
		lists.Go(func() error { s.scanNamespace(ctx, c, namespace); return nil })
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

func credentialPart(detail string) expiry.Location {
	return expiry.Location{Source: expiry.Credential, Name: "nodevouch", Detail: detail}
}

// scanCredential returns the kubeconfig's CA, which is the cluster's and not ours.
func (s *scanner) scanCredential(ctx context.Context, c Cluster) (ca []byte) {
	credential, err := c.Credential(ctx)
	if err != nil {
		s.problem(credentialPart(""), expiry.Unreadable, "%v", err)
		return nil
	}
	own := issuedBy(expiry.FromOwnKubeconfig)
	s.record(credentialPart("client certificate"), certs.Decode(credential.Certificate, nil), own)
	if token, expires := certs.FromToken(credential.Token); expires {
		if credential.Mounted {
			own = issuedBy(expiry.FromProjectedToken)
		}
		s.record(credentialPart("token"), certs.Found{Certificates: []certs.Certificate{token}}, own)
	}
	return credential.CA
}

// scanNamespace knows that every namespace is given a ConfigMap or a token's Secret, and that listing one that is not there is no error.
func (s *scanner) scanNamespace(ctx context.Context, c Cluster, namespace string) {
	bare := true
	for _, source := range namespacedSources {
		if !s.scanObjects(ctx, c, source, namespace) {
			bare = false
		}
	}
	if bare {
		s.problem(expiry.Location{Source: expiry.Secret, Name: namespace}, expiry.NothingFound,
			"the namespace has no Secret and no ConfigMap, so it most likely does not exist; check --namespace")
	}
}

// scanObjects reports whether the list is known to be empty.
func (s *scanner) scanObjects(ctx context.Context, c Cluster, source expiry.Source, namespace string) (none bool) {
	o := objects{scanner: s, source: source, keyStores: map[string]cluster.Holder{}, latest: map[string]int{}}
	if source == expiry.Secret {
		var err error
		o.renewals, err = c.Renewals(ctx, namespace)
		s.listFailed(ctx, expiry.CertManager, namespace, err)
	}
	err := c.Holders(ctx, source, namespace, o.take)
	s.listFailed(ctx, source, namespace, err)
	o.finish(ctx)
	return err == nil && o.taken == 0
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
