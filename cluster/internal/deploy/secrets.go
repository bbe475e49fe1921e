package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"time"
)

// Role is one of the engine's components.
type Role string

// The roles.
const (
	API        Role = "api"
	Controller Role = "controller"
	DataPlane  Role = "dataplane"
	Postgres   Role = "postgres"
	Worker     Role = "worker"
)

var roles = []Role{API, Controller, DataPlane, Postgres, Worker}

// objectName is the name of the role's workload, service and service account.
func (r Role) objectName() string { return "space-" + string(r) }

// Secrets is made once for an engine. Its certificates also admit components to the database, which has no password.
type Secrets struct {
	CA           KeyPair          `json:"ca"`
	Certificates map[Role]KeyPair `json:"certificates"`
	SessionKey   string           `json:"session_key"`
	VaultKey     string           `json:"vault_key,omitempty"`
}

// KeyPair is in PEM.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// IsZero reports whether there are no secrets.
func (s Secrets) IsZero() bool { return s.SessionKey == "" }

// vaultKey is the same at each deployment, also for Secrets saved without one: it then comes from the CA's key, which no pod has.
func (s Secrets) vaultKey() string {
	if s.VaultKey != "" {
		return s.VaultKey
	}
	derived := hmac.New(sha256.New, []byte(s.CA.Key))
	derived.Write([]byte("space vault key"))
	return hex.EncodeToString(derived.Sum(nil))
}

// NewSecrets makes a CA, a certificate for each role, a session key and a vault key.
func NewSecrets() (Secrets, error) {
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "space"}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	caPair, caKey, err := issue(ca, ca, nil)
	if err != nil {
		return Secrets{}, fmt.Errorf("make the engine's CA: %w", err)
	}
	secrets := Secrets{CA: caPair, Certificates: map[Role]KeyPair{}, SessionKey: rand.Text() + rand.Text(), VaultKey: rand.Text() + rand.Text()}
	for _, role := range roles {
		name := string(role) + ".space.internal"
		secrets.Certificates[role], _, err = issue(&x509.Certificate{
			Subject: pkix.Name{CommonName: name}, DNSNames: []string{name, role.objectName()},
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		}, ca, caKey)
		if err != nil {
			return Secrets{}, fmt.Errorf("make the certificate of %s: %w", role, err)
		}
	}
	return secrets, nil
}

// issue signs a certificate for a new key, with that key itself if signer is nil.
func issue(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (KeyPair, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, nil, err
	}
	if signer == nil {
		signer = key
	}
	// A node's clock may be behind this host's.
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(10, 0, 0)
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return KeyPair{}, nil, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	return KeyPair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
	}, key, err
}
