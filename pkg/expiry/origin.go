package expiry

import (
	"regexp"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/pkg/certs"
)

// Origin is what issued a certificate, as far as its place tells.
type Origin string

// The origins.
const (
	FromKubelet        Origin = "kubelet"
	FromKubeletItself  Origin = "kubelet-self-signed"
	FromOperator       Origin = "openshift-operator"
	FromServiceCA      Origin = "openshift-service-ca"
	FromCertManager    Origin = "cert-manager"
	FromNoCertificate  Origin = "cert-manager-idle"
	FromKubeadm        Origin = "kubeadm"
	FromKubeletConf    Origin = "kubeadm-kubelet-conf"
	FromK3s            Origin = "k3s"
	FromRKE2           Origin = "rke2"
	FromOpenShift3     Origin = "openshift-3"
	FromOpenShift3Etcd Origin = "openshift-3-etcd"
	FromOpenShift3App  Origin = "openshift-3-hosted"
	FromOwnKubeconfig  Origin = "nodevouch"
	FromProjectedToken Origin = "projected-token"
)

const kubeadmCA = `kubeadm never renews a CA; follow "Manual Rotation of CA Certificates" in the Kubernetes docs`

// origins says who renews by itself and by when, and what a person does otherwise.
var origins = map[Origin]struct {
	renewer        string
	byPercent      int64 // of the lifetime
	leaf, ifItIsCA string
}{
	FromKubelet: {renewer: "the kubelet", byPercent: 90,
		leaf: "look for the node's pending request with: nodevouch doctor NODE; check that the kubelet runs with rotation on"},
	FromOperator: {renewer: "an OpenShift operator", byPercent: 80,
		leaf: "find the operator that is stuck with: oc get clusteroperators"},
	FromCertManager: {renewer: "cert-manager",
		leaf: "see why with: cmctl status certificate NAME -n NAMESPACE; then run: cmctl renew NAME -n NAMESPACE"},
	FromProjectedToken: {renewer: "the kubelet", byPercent: 80, leaf: "restart nodevouch's pod"},

	FromNoCertificate: {leaf: "no cert-manager Certificate renews this Secret; create or enable one, or delete the Secret"},
	FromKubeletItself: {leaf: "delete kubelet.crt and kubelet.key on the node and restart the kubelet, or set serverTLSBootstrap: true"},
	FromServiceCA:     {leaf: "delete the Secret, so that the service CA issues it anew, and restart the pods that use it"},
	FromOwnKubeconfig: {leaf: "mint a new kubeconfig with infra/rbac/kubeconfig.sh and store it in place of the old"},
	FromKubeadm: {leaf: "on each control-plane node run: kubeadm certs renew all; then restart the control plane's pods",
		ifItIsCA: kubeadmCA},
	FromKubeletConf: {leaf: "kubeadm does not renew this one; have kubelet.conf name /var/lib/kubelet/pki/kubelet-client-current.pem instead of embedding it", ifItIsCA: kubeadmCA},
	FromK3s:         {leaf: "restart k3s, which renews it as it starts", ifItIsCA: "rotate it with: k3s certificate rotate-ca"},
	FromRKE2:        {leaf: "stop RKE2, run: rke2 certificate rotate; then start it", ifItIsCA: "rotate it with: rke2 certificate rotate-ca"},
	FromOpenShift3: {leaf: "run openshift-ansible's playbooks/redeploy-certificates.yml",
		ifItIsCA: "run openshift-ansible's playbooks/openshift-master/redeploy-openshift-ca.yml"},
	FromOpenShift3Etcd: {leaf: "run openshift-ansible's playbooks/openshift-etcd/redeploy-certificates.yml",
		ifItIsCA: "run openshift-ansible's playbooks/openshift-etcd/redeploy-ca.yml"},
	FromOpenShift3App: {leaf: "run redeploy-router-certificates.yml or redeploy-registry-certificates.yml from openshift-ansible's playbooks/openshift-hosted"},
}

// RenewAt returns by when the origin renews c by itself. It is zero if it does not.
func (o Origin) RenewAt(c *certs.Certificate) time.Time {
	switch {
	case o == FromCertManager:
		return AtFraction(c, 2, 3)
	case origins[o].byPercent > 0:
		return AtFraction(c, origins[o].byPercent, 100)
	}
	return time.Time{}
}

// AtFraction returns the time at which that part of c's life has passed.
func AtFraction(c *certs.Certificate, numerator, denominator int64) time.Time {
	return time.Unix(c.NotBefore.Unix()+lifetime(c)*numerator/denominator, 0).UTC()
}

// lifetime is in seconds, since a Duration cannot reach the year 9999.
func lifetime(c *certs.Certificate) int64 { return c.NotAfter.Unix() - c.NotBefore.Unix() }

func (o Origin) remedy(c *certs.Certificate) string {
	if advice := origins[o].ifItIsCA; c.IsCA && advice != "" {
		return advice
	}
	return origins[o].leaf
}

// operatorSigner matches the signers that OpenShift's operators make, as NAMESPACE_NAME@TIME, and those that its installer starts them with.
var operatorSigner = regexp.MustCompile(`^CN=(openshift-[a-z0-9-]+_[a-z0-9-]+@\d+|kube-csr-signer_@\d+|[a-z-]+-signer,OU=openshift)$`)

// madeByOperator knows OpenShift's short-lived certificates where no label can
// tell: in a bundle, on a disk, or on the wire. Longer lives need no excuse.
func madeByOperator(c *certs.Certificate) bool {
	const shortLife = 62 * secondsPerDay
	if lifetime(c) > shortLife {
		return false
	}
	if c.IsCA {
		return operatorSigner.MatchString(c.Subject)
	}
	// The CSR signers also sign for people, and nothing renews those.
	return operatorSigner.MatchString(c.Issuer) && !strings.HasPrefix(c.Issuer, "CN=kube-csr-signer") && !strings.HasPrefix(c.Issuer, "CN=kubelet-signer")
}
