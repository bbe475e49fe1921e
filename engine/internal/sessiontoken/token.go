// Package sessiontoken mints and checks the data plane's tokens.
// A token carries its own grant, so starting a command writes nothing to the store.
package sessiontoken

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/lib/pki"
)

// KeyBytes is the size that a Signer's key should have.
const KeyBytes = 32

// A token is the prefix and, in hex: the sandbox's UUID, a flags byte, the expiry in Unix seconds,
// and the start of an HMAC over those and the session's id.
const (
	prefix     = "dpt_"
	flagsAt    = 16
	expiryAt   = flagsAt + 1
	macAt      = expiryAt + 4
	tokenBytes = 32
	ownerFlag  = 1
)

// Grant is what a token allows.
type Grant struct {
	Session engine.SessionID
	Sandbox engine.SandboxID
	// Owner makes the session's process wait for this reader.
	Owner bool
	// ExpiresAt is kept to the second.
	ExpiresAt time.Time
}

// Signer mints and checks tokens. All Signers with one key accept each other's.
type Signer struct{ key []byte }

// NewSigner returns a Signer for a secret key.
func NewSigner(key []byte) *Signer { return &Signer{key: bytes.Clone(key)} }

// Sign returns the token of a grant. A malformed sandbox id gives a token that opens no sandbox.
func (s *Signer) Sign(grant Grant) string {
	var raw [tokenBytes]byte
	if sandbox, err := uuid.Parse(strings.TrimPrefix(string(grant.Sandbox), engine.SandboxIDPrefix)); err == nil {
		copy(raw[:], sandbox[:])
	}
	if grant.Owner {
		raw[flagsAt] = ownerFlag
	}
	binary.BigEndian.PutUint32(raw[expiryAt:], uint32(grant.ExpiresAt.Unix()))
	copy(raw[macAt:], s.mac(raw[:macAt], grant.Session))
	return prefix + hex.EncodeToString(raw[:])
}

// Verify returns the grant of a token that is good for the session at that time. Otherwise it is CodeUnauthorized.
func (s *Signer) Verify(session engine.SessionID, token string, now time.Time) (Grant, error) {
	digits, hasPrefix := strings.CutPrefix(token, prefix)
	raw, err := hex.DecodeString(digits)
	if !hasPrefix || err != nil || len(raw) != tokenBytes || !hmac.Equal(raw[macAt:], s.mac(raw[:macAt], session)) {
		return Grant{}, engine.Errorf(engine.CodeUnauthorized,
			"the token does not open this session: send the %s token that came with the session", prefix)
	}
	grant := Grant{
		Session:   session,
		Sandbox:   engine.SandboxID(engine.SandboxIDPrefix + uuid.UUID(raw[:flagsAt]).String()),
		Owner:     raw[flagsAt]&ownerFlag != 0,
		ExpiresAt: time.Unix(int64(binary.BigEndian.Uint32(raw[expiryAt:])), 0).UTC(),
	}
	if !now.Before(grant.ExpiresAt) {
		return Grant{}, engine.Errorf(engine.CodeUnauthorized, "the session's token has expired: ask the management API for a new one")
	}
	return grant, nil
}

func (s *Signer) mac(claims []byte, session engine.SessionID) []byte {
	mac := hmac.New(sha256.New, s.key)
	mac.Write(claims)
	mac.Write([]byte(session))
	return mac.Sum(nil)[:tokenBytes-macAt]
}

// Derive returns a key for another purpose, which tells nothing of the Signer's own.
func (s *Signer) Derive(purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, s.key, nil, purpose, KeyBytes) // Only a far greater length fails.
	return key
}

// ListenerCA returns the CA of the listeners that clients call, which is derived from the Signer's key.
func (s *Signer) ListenerCA(node netip.Addr) (*pki.ListenerCA, error) {
	return pki.NewListenerCA(s.key, node)
}
