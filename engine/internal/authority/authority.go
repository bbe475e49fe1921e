// Package authority is the certificate authority that guests trust, and that the gateway terminates TLS with.
package authority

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
	"sync"
	"time"
)

const (
	caLifetime   = 20 * 365 * 24 * time.Hour
	leafLifetime = 30 * 24 * time.Hour
	// backdating allows for a guest's clock that fell behind while the host slept.
	backdating = 30 * 24 * time.Hour
	keptLeaves = 1024
)

// Generate returns a new authority's certificate and key, in PEM.
func Generate() (certificate, key string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"space"}, CommonName: "space sandbox gateway " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})), errors.Join(signErr, keyErr)
}

// Authority issues servers' certificates.
type Authority struct {
	ca      tls.Certificate
	leafKey *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Load opens what Generate made.
func Load(certificate, key string) (*Authority, error) {
	ca, caErr := tls.X509KeyPair([]byte(certificate), []byte(key))
	leafKey, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &Authority{ca: ca, leafKey: leafKey, leaves: map[string]*tls.Certificate{}}, errors.Join(caErr, keyErr)
}

// Issue returns a certificate for a name or an address.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	kept := a.leaves[host]
	a.mu.Unlock()
	if kept != nil && time.Until(kept.Leaf.NotAfter) > leafLifetime/2 {
		return kept, nil
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"space sandbox gateway"}},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(leafLifetime), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, a.ca.Leaf, a.leafKey.Public(), a.ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	issued := &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: a.leafKey, Leaf: template}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.leaves) >= keptLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = issued
	return issued, nil
}
