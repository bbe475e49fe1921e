package deploy

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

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

// Secrets is an engine's keys. Its certificates also admit components to the database, which has no password.
type Secrets struct {
	CA           pki.KeyPair          `json:"ca"`
	Certificates map[Role]pki.KeyPair `json:"certificates"`
	SessionKey   string               `json:"session_key"`
	VaultKey     string               `json:"vault_key,omitempty"`
	// PreviousVaultKey is set from the start of a rotation until the components have started with both keys.
	PreviousVaultKey string `json:"previous_vault_key,omitempty"`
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
	return Secrets{CA: caPair, SessionKey: newKey(), VaultKey: newKey()}.Renewed(time.Now())
}

func newKey() string { return rand.Text() + rand.Text() }

// renewalAge is the age at which a deployment replaces a component's certificate. It is far less than the certificate's
// life, so that an engine that nobody deploys to keeps working.
const renewalAge = 90 * 24 * time.Hour

// Renewed returns the secrets with a new certificate and key for each role whose own is missing, or old at that time.
func (s Secrets) Renewed(now time.Time) (Secrets, error) {
	ca, err := pki.Load(s.CA)
	pairs := map[Role]pki.KeyPair{}
	for _, role := range roles {
		if pairs[role] = s.Certificates[role]; err == nil && now.Sub(pairs[role].IssuedAt()) > renewalAge {
			pairs[role], err = ca.IssueComponent(string(role)+".space.internal", role.objectName())
		}
	}
	if err != nil {
		return s, fmt.Errorf("create the components' certificates: %w", err)
	}
	s.Certificates = pairs
	return s, nil
}

// WithNewVaultKey begins a rotation, unless an earlier one has yet to finish.
func (s Secrets) WithNewVaultKey() Secrets {
	if s.PreviousVaultKey == "" {
		s.PreviousVaultKey, s.VaultKey = s.EffectiveVaultKey(), newKey()
	}
	return s
}
