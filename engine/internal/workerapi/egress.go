package workerapi

import (
	"context"

	"example.com/space/engine"
)

// Revision rises with each change of a setting. A worker ignores one that is older than what it has.
type Revision int64

// Egress is the engine-wide settings of the gateway. A worker keeps them in memory only.
type Egress struct {
	// Revision starts at 1.
	Revision Revision `json:"revision"`
	engine.HostNetwork
	// CACertificate and CAKey, in PEM, are this engine's CA for inspected connections.
	CACertificate string `json:"ca_certificate"`
	CAKey         string `json:"ca_key"`
}

// Network is what one sandbox may reach. It holds no secret's value.
type Network struct {
	// Revision starts at 1.
	Revision Revision             `json:"revision"`
	Policy   engine.NetworkPolicy `json:"policy"`
	Secrets  []SecretBinding      `json:"secrets,omitempty"`
}

// SecretBinding is a secret that a sandbox may use. It also allows the secret's hosts.
type SecretBinding struct {
	// Name is also the environment variable that holds Placeholder.
	Name        string `json:"name"`
	Placeholder string `json:"placeholder"`
	// Hosts are names or wildcards, with optional ports. There are none while no secret has this name.
	Hosts  []engine.Destination `json:"hosts"`
	Header string               `json:"header"`
	In     engine.SecretPlaces  `json:"in,omitzero"`
	// Owner is set for a build's user-scoped secret. Such a build shares no cached steps with other users' builds.
	Owner engine.UserName `json:"owner,omitempty"`
}

// Vault is how a worker uses secrets.
type Vault interface {
	// UseSecret checks the secret's hosts and rate, and records the use or the refusal, before it gives the value.
	// It refuses with CodeRateLimited, CodeForbidden or CodeNotFound.
	UseSecret(ctx context.Context, use SecretUse) (Credential, error)
}

// SecretUse is one request that wants a secret.
type SecretUse struct {
	Sandbox engine.SandboxID `json:"sandbox"`
	// Build is set in place of Sandbox for a request from a build's VM.
	Build  engine.BuildID `json:"build,omitempty"`
	Name   string         `json:"name"`
	Host   string         `json:"host"`
	Port   uint16         `json:"port"`
	Method string         `json:"method"`
	Path   string         `json:"path"`
	// Refusal is why the gateway has already withheld the secret. The vault records it, and answers CodeForbidden.
	Refusal string `json:"refusal,omitempty"`
	// MaskOnly asks for the value only to mask it in the reply, for a request to a bound host that does not carry it.
	// The vault checks the hosts, and neither counts nor records a use.
	MaskOnly bool `json:"mask_only,omitempty"`
}

// Credential is a secret's value, for one request.
type Credential struct {
	Value string `json:"value"`
	// Format is the header's text, with {} for the value.
	Format string `json:"format"`
	// Hidden is what replies must not show of a rule's value, most of which is no secret.
	Hidden []string `json:"hidden,omitempty"`
}
