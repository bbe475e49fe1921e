// Package pki makes the engine's certificate authorities and issues their certificates: for the gateway, which guests trust;
// for the components of a cluster; and for the listeners that clients call. It is not an API for other programs.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	caLifetime        = 20 * 365 * 24 * time.Hour
	componentLifetime = 10 * 365 * 24 * time.Hour
	serverLifetime    = 30 * 24 * time.Hour
	// backdating allows for a clock that is behind, as a guest's is after the host has slept.
	backdating = 30 * 24 * time.Hour
	// maxCached bounds the servers' certificates that an Authority keeps.
	maxCached = 1024
)

// KeyPair is a certificate and its private key, in PEM.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// IssuedAt returns when the certificate was made, or the zero time if there is none.
func (p KeyPair) IssuedAt() time.Time {
	pair, err := tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
	if err != nil {
		return time.Time{}
	}
	return pair.Leaf.NotBefore.Add(backdating)
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func encodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func encodePair(certificate []byte, key *ecdsa.PrivateKey) (KeyPair, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return KeyPair{Certificate: encodeCertificate(certificate), Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}, err
}

// NewCA returns a CA that can vouch for any name. Its own name gets a random suffix, since clients look a CA up by name.
func NewCA(name string) (KeyPair, error) {
	key, err := newKey()
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"space"}, CommonName: name + " " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(der, key)
}

// Authority issues a CA's certificates.
type Authority struct {
	ca        tls.Certificate
	serverKey *ecdsa.PrivateKey

	mu     sync.Mutex
	cached map[string]*tls.Certificate
}

// Load opens what NewCA made.
func Load(ca KeyPair) (*Authority, error) {
	loaded, caErr := tls.X509KeyPair([]byte(ca.Certificate), []byte(ca.Key))
	serverKey, keyErr := newKey()
	if err := errors.Join(caErr, keyErr); err != nil {
		return nil, err
	}
	return &Authority{ca: loaded, serverKey: serverKey, cached: map[string]*tls.Certificate{}}, nil
}

// PEM returns the CA's certificate.
func (a *Authority) PEM() []byte { return []byte(encodeCertificate(a.ca.Leaf.Raw)) }

// Issue returns a server's certificate for some names and addresses. It is cached for half of its life.
func (a *Authority) Issue(hosts ...string) (*tls.Certificate, error) {
	id := strings.Join(hosts, " ")
	a.mu.Lock()
	cached := a.cached[id]
	a.mu.Unlock()
	if cached != nil && time.Until(cached.Leaf.NotAfter) > serverLifetime/2 {
		return cached, nil
	}
	template := leafTemplate(pkix.Name{Organization: []string{"space"}}, serverLifetime, hosts)
	der, err := a.sign(template, a.serverKey)
	if err != nil {
		return nil, err
	}
	issued := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey, Leaf: template}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.cached) >= maxCached {
		clear(a.cached)
	}
	a.cached[id] = issued
	return issued, nil
}

// IssueComponent returns a long-lived certificate with a key of its own, for a component that is both server and client.
func (a *Authority) IssueComponent(name string, aliases ...string) (KeyPair, error) {
	key, err := newKey()
	if err != nil {
		return KeyPair{}, err
	}
	template := leafTemplate(pkix.Name{CommonName: name}, componentLifetime, append([]string{name}, aliases...))
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	der, err := a.sign(template, key)
	if err != nil {
		return KeyPair{}, err
	}
	return encodePair(der, key)
}

func (a *Authority) sign(template *x509.Certificate, key *ecdsa.PrivateKey) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, template, a.ca.Leaf, key.Public(), a.ca.PrivateKey)
}

func leafTemplate(subject pkix.Name, lifetime time.Duration, hosts []string) *x509.Certificate {
	template := &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(lifetime), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}
