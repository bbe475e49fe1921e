// Package mtls authenticates and encrypts the calls between an engine's components.
// Each has a certificate from the engine's own CA, which names its role.
package mtls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Role is a component of an engine in a cluster.
type Role string

// The roles.
const (
	API        Role = "api"
	Controller Role = "controller"
	DataPlane  Role = "dataplane"
	Worker     Role = "worker"
)

// DNSName is the name in the role's certificate.
func (r Role) DNSName() string { return string(r) + ".space.internal" }

// Identity is one component's certificate, and the CA that it trusts.
type Identity struct {
	Certificate tls.Certificate
	CA          *x509.CertPool
}

// Load reads ca.crt, tls.crt and tls.key from a folder.
func Load(dir string) (Identity, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return Identity{}, fmt.Errorf("read this component's certificate: %w", err)
	}
	identity := Identity{Certificate: certificate, CA: x509.NewCertPool()}
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err == nil && !identity.CA.AppendCertsFromPEM(ca) {
		err = fmt.Errorf("%s holds no certificate", filepath.Join(dir, "ca.crt"))
	}
	return identity, err
}

// Serving admits callers in these roles alone.
func (i Identity) Serving(callers ...Role) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"},
		Certificates: []tls.Certificate{i.Certificate}, ClientCAs: i.CA, ClientAuth: tls.RequireAndVerifyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			caller := state.PeerCertificates[0]
			if !slices.ContainsFunc(callers, func(role Role) bool { return caller.VerifyHostname(role.DNSName()) == nil }) {
				return fmt.Errorf("%v may not call this component", caller.DNSNames)
			}
			return nil
		},
	}
}

// Calling accepts a server in that role alone, at whatever address.
func (i Identity) Calling(server Role) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{i.Certificate}, RootCAs: i.CA, ServerName: server.DNSName()}
}
