package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"
)

const localhost = "localhost"

var subdomain = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z0-9][-a-z0-9]{0,62}\.){1,3}` + localhost + `$`)
})

// ListenerCA signs for the listeners that clients call. Clients add it to their roots, so its name constraints limit it to
// localhost and its subdomains, loopback addresses, and at most one address of a node.
type ListenerCA struct {
	*Authority
	// hosts are in the certificate for a client that names no subdomain.
	hosts []string
}

// NewListenerCA returns the same CA, byte for byte, for the same session key and address, so that all copies of the
// listeners and `space up` agree on it without storing it. The address is zero for an engine that is reached on loopback.
func NewListenerCA(sessionKey []byte, node netip.Addr) (*ListenerCA, error) {
	purpose, name, hosts := "e2b tls", localhost, []string{localhost, "127.0.0.1", "::1"}
	ranges := []*net.IPNet{{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}, onlyAddress(netip.IPv6Loopback())}
	// Each address has a key of its own: a client that holds two CAs of one key may check the wrong one's constraints.
	if node = node.Unmap(); node.IsValid() {
		purpose, name = "listener tls "+node.String(), "node"
		hosts, ranges = append(hosts, node.String()), append(ranges, onlyAddress(node))
	}
	key, err := deriveKey(sessionKey, purpose)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	template := &x509.Certificate{
		// Clients look a CA up by its name, and may trust those of several engines.
		Subject: pkix.Name{CommonName: fmt.Sprintf("space %s CA %x", name, id[:6])}, SerialNumber: big.NewInt(1),
		NotBefore: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2125, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		PermittedDNSDomainsCritical: true, PermittedDNSDomains: []string{localhost}, PermittedIPRanges: ranges,
	}
	// With no source of randomness, the signature is that of RFC 6979.
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	pair, err := encodePair(der, key)
	if err != nil {
		return nil, err
	}
	authority, err := Load(pair)
	return &ListenerCA{Authority: authority, hosts: hosts}, err
}

func onlyAddress(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())}
}

func deriveKey(secret []byte, purpose string) (*ecdsa.PrivateKey, error) {
	derived, err := hkdf.Key(sha256.New, secret, nil, purpose, sha256.Size)
	if err != nil {
		return nil, err
	}
	scalar := sha256.Sum256(derived)
	scalar[0] &= 0x7f // below the curve's order
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
}

// Config offers HTTP/1.1 alone, so that a request fares the same with TLS and without.
func (c *ListenerCA) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, GetCertificate: c.certificate}
}

// certificate issues one for each subdomain, since clients refuse *.localhost. A foreign name gets the default
// certificate, so that the client can say what is wrong.
func (c *ListenerCA) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if name := strings.ToLower(hello.ServerName); subdomain().MatchString(name) {
		return c.Issue(name)
	}
	return c.Issue(c.hosts...)
}
