package deploy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"example.com/space/engine/lib/pki"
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
	CA           pki.KeyPair          `json:"ca"`
	Certificates map[Role]pki.KeyPair `json:"certificates"`
	SessionKey   string               `json:"session_key"`
	VaultKey     string               `json:"vault_key,omitempty"`
}

// IsZero reports whether there are no secrets.
func (s Secrets) IsZero() bool { return s.SessionKey == "" }

// EffectiveVaultKey returns a key that is the same at each deployment. For Secrets that were saved without a vault key,
// it is derived from the CA's key, which no pod has.
func (s Secrets) EffectiveVaultKey() string {
	if s.VaultKey != "" {
		return s.VaultKey
	}
	derived := hmac.New(sha256.New, []byte(s.CA.Key))
	derived.Write([]byte("space vault key"))
	return hex.EncodeToString(derived.Sum(nil))
}

// NewSecrets makes a CA, a certificate for each role, a session key and a vault key.
func NewSecrets() (Secrets, error) {
	caPair, err := pki.NewCA("space components")
	if err != nil {
		return Secrets{}, fmt.Errorf("create the engine's CA: %w", err)
	}
	ca, err := pki.Load(caPair)
	secrets := Secrets{CA: caPair, Certificates: map[Role]pki.KeyPair{}, SessionKey: rand.Text() + rand.Text(),
		VaultKey: rand.Text() + rand.Text()}
	for i := 0; err == nil && i < len(roles); i++ {
		secrets.Certificates[roles[i]], err = ca.IssueComponent(string(roles[i])+".space.internal", roles[i].objectName())
	}
	if err != nil {
		return Secrets{}, fmt.Errorf("create the components' certificates: %w", err)
	}
	return secrets, nil
}
