package scan

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/testpki"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// openShift stands in for a cluster that the lab cannot run. Its objects are modelled on the operators' source.
type openShift struct {
	Cluster
	serving *testpki.Cert
	objects map[expiry.Source][]cluster.Holder
}

func (*openShift) Credential(context.Context) (cluster.Credential, error) {
	return cluster.Credential{}, nil
}
func (o *openShift) ServerChain(context.Context) ([][]byte, error) {
	return [][]byte{o.serving.Raw}, nil
}

func (*openShift) Renewals(context.Context, string) (none map[string]cluster.Renewal, err error) {
	return
}

func (o *openShift) Holders(_ context.Context, source expiry.Source, _ string, each func(cluster.Holder)) error {
	for _, h := range o.objects[source] {
		each(h)
	}
	return nil
}

func (o *openShift) put(source expiry.Source, h cluster.Holder, key string, certs ...*testpki.Cert) {
	var data []byte
	for _, c := range certs {
		data = append(data, c.PEM()...)
	}
	h.Namespace, h.Values = "openshift", []cluster.Value{{Key: key, Data: data}}
	o.objects[source] = append(o.objects[source], h)
}

// newOpenShift returns a healthy cluster as it is after its operators have slept for a percentage of 30 days.
func newOpenShift(slept int) *openShift {
	managed := func(name, kind string) cluster.Holder {
		return cluster.Holder{Name: name, Labels: map[string]string{"auth.openshift.io/managed-certificate-type": kind}}
	}
	const family = "openshift-kube-apiserver-operator_aggregator-client-signer@"
	expired, old, signer := aged(family+"0", 140+slept, nil), aged(family+"1", 90+slept, nil), aged(family+"2", 40+slept, nil)
	longLived := testpki.New(testpki.Spec{CN: "kube-apiserver-lb-signer", OU: "openshift", CA: true})
	o := &openShift{objects: map[expiry.Source][]cluster.Holder{}, serving: aged("api", 45+slept, longLived)}

	o.put(expiry.Secret, managed("signer", "signer"), "tls.crt", signer)
	o.put(expiry.Secret, managed("client", "target"), "tls.crt", aged("client", 45+slept, signer), signer)
	o.put(expiry.ConfigMap, managed("bundle", "ca-bundle"), "ca-bundle.crt", signer, expired, old)
	o.put(expiry.ValidatingWebhook, cluster.Holder{Name: "hook"}, "hook", old, signer)

	unnamed := aged("unnamed-signer", 0, nil)
	copied := aged("copied", 45+slept, unnamed)
	o.put(expiry.Secret, cluster.Holder{Name: "source", Annotations: map[string]string{"auth.openshift.io/certificate-not-after": "x"}}, "tls.crt", copied)
	o.put(expiry.Secret, cluster.Holder{Name: "copy"}, "tls.crt", copied)

	for revision, days := range map[int]int{9: -5, 10: 300} {
		o.put(expiry.Secret, cluster.Holder{Name: fmt.Sprint("etcd-client-", revision), OwnerConfigMaps: []string{fmt.Sprint("revision-status-", revision)}},
			"tls.crt", testpki.Expiring(fmt.Sprint("revision ", revision), days))
	}
	o.put(expiry.ConfigMap, cluster.Holder{Name: "trusted", Labels: map[string]string{"config.openshift.io/inject-trusted-cabundle": "true"}},
		"ca-bundle.crt", publicRoot())
	return o
}

func alerting(t *testing.T, o *openShift) []string {
	t.Helper()
	report := run(t, Plan{Cluster: true}, o)
	assert.Empty(t, report.Problems)
	for _, f := range report.Findings {
		assert.True(t, f.Status != expiry.OK || f.DaysLeft >= rules.WarnDays || f.Note != "", "%s is quiet with no note", f.Name())
	}
	return slices.Sorted(maps.Keys(alerts(report)))
}

func TestAHealthyOpenShiftRaisesNothing(t *testing.T) {
	assert.Empty(t, alerting(t, newOpenShift(0)))
}

func TestOpenShiftWithRotationStuckRaisesAlerts(t *testing.T) {
	assert.Equal(t, []string{"api", "client", "copied", "openshift-kube-apiserver-operator_aggregator-client-signer@2"}, alerting(t, newOpenShift(45)))
}

func TestWhatOnlyLooksManagedIsNotQuiet(t *testing.T) {
	ca, csrSigner := aged("issuing CA", 50, nil), aged("kube-csr-signer_@1", 10, nil)
	annotated := func(key, value string) cluster.Holder {
		return cluster.Holder{Name: "x", Annotations: map[string]string{key: value, "certificates.openshift.io/refresh-period": "360h"}}
	}
	o := newOpenShift(0)
	o.put(expiry.Secret, annotated("cert-manager.io/certificate-name", "x"), "tls.crt", aged("cert-manager's leaf", 60, ca), ca)
	o.put(expiry.Secret, annotated("cert-manager.io/certificate-name", "x"), "ca.crt", aged("root beside it", 50, nil))
	o.put(expiry.Secret, annotated("service.beta.openshift.io/originating-service-name", "x"), "tls.crt", testpki.Expiring("service", 20))
	o.put(expiry.Secret, annotated("auth.openshift.io/certificate-not-after", "x"), "tls.crt", aged("past its refresh period", 60, ca))
	o.put(expiry.Secret, cluster.Holder{Name: "user-serving-cert-000"}, "tls.crt", testpki.Expiring("user's", 20))
	o.put(expiry.Secret, cluster.Holder{Name: "person"}, "tls.crt", aged("a person's", 10, csrSigner))
	assert.Equal(t, []string{"a person's", "issuing CA", "past its refresh period", "root beside it", "service", "user's"}, alerting(t, o))
}

// slowList notes how many certificates the scan had found when the list ended.
type slowList struct {
	*openShift
	found, atTheEnd atomic.Int64
}

func (l *slowList) Holders(ctx context.Context, source expiry.Source, namespace string, each func(cluster.Holder)) error {
	err := l.openShift.Holders(ctx, source, namespace, each)
	if source == expiry.Secret {
		l.atTheEnd.Store(l.found.Load())
	}
	return err
}

func TestKeyStoresDoNotHoldUpTheList(t *testing.T) {
	store := cluster.Holder{Name: "store", Values: []cluster.Value{
		{Key: "keystore", Data: testpki.Must(os.ReadFile("../../testdata/keystores/openssl.p12"))}, {Key: "password", Data: []byte("secret")}}}
	c := &slowList{openShift: &openShift{serving: testpki.Expiring("api", 100), objects: map[expiry.Source][]cluster.Holder{expiry.Secret: {store}}}}
	inventory, err := Run(t.Context(), Plan{Cluster: true, OnProgress: func(n int) { c.found.Store(int64(n)) }}, c)
	assert.NoError(t, err)
	assert.Empty(t, inventory.Problems)
	assert.Equal(t, int64(1), c.atTheEnd.Load(), "only the API server's own")
	assert.Greater(t, len(inventory.Entries), 1)
}
