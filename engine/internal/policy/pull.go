package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"example.com/space/engine"
)

// ForPulls returns the policy of a build's pulls, given that of its VMs. Public registries need no rule, since the
// Dockerfile names them. A private place needs the rule that a sandbox would need, and deny rules hold.
func (p *Policy) ForPulls() *Policy {
	pulls := *p
	pulls.open = true
	return &pulls
}

// AdminPulls is the policy of the administrator's pulls. It also allows the host, and private and on-link addresses.
func AdminPulls() *Policy { return &Policy{open: true, private: true} }

// Reach returns a hash of the destinations that an open policy allows. It leaves out the rules that only repeat the
// default, and the host's mirrors. So what was fetched under one policy may be reused under another with the same hash.
func (p *Policy) Reach() string {
	var deciding [2][]engine.Destination
	for _, r := range p.allow {
		isMirror := slices.ContainsFunc(p.mirrors, func(mirror rule) bool { return mirror.label == r.label })
		if !isMirror && (r.Private || r.prefix.IsValid() || r.Domain == engine.HostName) {
			deciding[0] = append(deciding[0], r.Destination)
		}
	}
	for _, r := range p.deny {
		deciding[1] = append(deciding[1], r.Destination)
	}
	encoded, _ := json.Marshal(deciding) // it has nothing that cannot be encoded
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}
