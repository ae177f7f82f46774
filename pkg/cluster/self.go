package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// Credential is what the client proves itself with. A plugin's is unknown, and so empty.
type Credential struct {
	// Certificate and CA are PEM.
	Certificate, CA []byte
	Token           string
	// Mounted says that the token is read from a file, as a pod's is.
	Mounted bool
}

// Credential returns the client's own credential, without its private key.
func (c *Client) Credential(ctx context.Context) (Credential, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return Credential{}, err
	}
	config := rest.CopyConfig(conn.config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return Credential{}, err
	}
	credential := Credential{Certificate: config.CertData, CA: config.CAData, Token: config.BearerToken}
	if config.BearerTokenFile != "" {
		token, err := os.ReadFile(config.BearerTokenFile)
		if err != nil {
			return Credential{}, err
		}
		credential.Token, credential.Mounted = string(token), true
	}
	return credential, nil
}

// ServerChain returns the DER of the certificates that the API server presents.
// It returns them beside the error too, since an expired one is a likely cause.
func (c *Client) ServerChain(ctx context.Context) (chain [][]byte, err error) {
	var presented []*x509.Certificate
	err = c.doOnce(ctx, "read the API server's version", func(ctx context.Context, conn *connection) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, conn.server.JoinPath("version").String(), nil)
		if err != nil {
			return err
		}
		response, err := conn.http.Do(request)
		if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			presented = refused.UnverifiedCertificates
		}
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.TLS != nil {
			presented = response.TLS.PeerCertificates
		}
		if response.StatusCode == http.StatusUnauthorized {
			return apierrors.NewUnauthorized("")
		}
		return nil
	})
	for _, certificate := range presented {
		chain = append(chain, certificate.Raw)
	}
	return chain, err
}

// Kubelet is where a Node's kubelet listens. Address is empty if the Node gives none.
type Kubelet struct{ Node, Address string }

// Kubelets lists them. The Nodes' own word is good enough to look at a certificate.
func (c *Client) Kubelets(ctx context.Context) ([]Kubelet, error) {
	const defaultPort = 10250
	found, _, err := collect(ctx, c, nodes, "", func(node *corev1.Node) (Kubelet, bool) {
		first := map[corev1.NodeAddressType]string{}
		for _, address := range node.Status.Addresses {
			first[address.Type] = cmp.Or(first[address.Type], address.Address)
		}
		host := cmp.Or(first[corev1.NodeInternalIP], first[corev1.NodeExternalIP], first[corev1.NodeInternalDNS], first[corev1.NodeHostName])
		if host == "" {
			return Kubelet{Node: node.Name}, true
		}
		port := cmp.Or(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port), defaultPort)
		return Kubelet{node.Name, net.JoinHostPort(host, strconv.Itoa(port))}, true
	})
	return found, err
}

// IsForbidden reports whether err is the API server's refusal of a right.
func IsForbidden(err error) bool { return apierrors.IsForbidden(err) }
