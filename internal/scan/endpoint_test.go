package scan

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodevouch/nodevouch/internal/testpki"
)

func listen(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestTheWholeChainOfAnyServer(t *testing.T) {
	ca, leaf := aged("ca", 0, nil), testpki.Expiring("expired-leaf", -3)
	refused := leaf.TLS(ca)
	refused.Leaf, refused.Certificate[0] = leaf.Certificate, bytes.ReplaceAll(leaf.Raw, []byte("expired-"), []byte("expired_"))
	for name, config := range map[string]*tls.Config{
		"expired":                      {},
		"TLS 1.3 wants a client's":     {ClientAuth: tls.RequireAnyClientCert},
		"TLS 1.2 wants a client's":     {ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12},
		"TLS 1.0":                      {MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10},
		"one that crypto/x509 refuses": {Certificates: []tls.Certificate{refused}},
	} {
		if config.Certificates == nil {
			config.Certificates = []tls.Certificate{leaf.TLS(ca)}
		}
		address := listen(t, func(conn net.Conn) { _ = tls.Server(conn, config).HandshakeContext(t.Context()) })
		report := run(t, Plan{Endpoints: []string{address}}, nil)
		assert.Empty(t, report.Problems, name)
		require.Len(t, report.Findings, 2, name)
		assert.Equal(t, leaf.NotAfter, report.Findings[0].NotAfter, name)
	}
}

func TestAServerWithoutTLSIsAProblem(t *testing.T) {
	plain := listen(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "220 mail ready\r\n") })
	assert.ElementsMatch(t, []string{"unreachable endpoint " + plain, "unreachable endpoint 127.0.0.1:1"},
		problems(run(t, Plan{Endpoints: []string{plain, "127.0.0.1:1"}}, nil)))
}
