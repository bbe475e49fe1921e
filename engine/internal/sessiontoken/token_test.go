package sessiontoken_test

import (
	"regexp"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessiontoken"
)

func TestATokenOpensItsOwnGrantAndNothingElse(t *testing.T) {
	signer, form := sessiontoken.NewSigner([]byte("key")), regexp.MustCompile(`^dpt_[0-9a-f]{64}$`)
	rapid.Check(t, func(t *rapid.T) {
		grant := sessiontoken.Grant{
			Session: engine.SessionID(engine.NewProcessID()), Sandbox: engine.NewSandboxID(), Owner: rapid.Bool().Draw(t, "owner"),
			ExpiresAt: time.Unix(rapid.Int64Range(1, 1<<32-1).Draw(t, "expiry"), 0).UTC(),
		}
		token, inTime := signer.Sign(grant), grant.ExpiresAt.Add(-time.Millisecond)
		if got, err := signer.Verify(grant.Session, token, inTime); err != nil || got != grant || !form.MatchString(token) {
			t.Fatalf("%s gives %+v, %v; want %+v", token, got, err, grant)
		}
		refused := func(_ sessiontoken.Grant, err error) {
			t.Helper()
			if engine.CodeOf(err) != engine.CodeUnauthorized {
				t.Fatalf("got %v, want a refusal", err)
			}
		}
		at := rapid.IntRange(0, len(token)-1).Draw(t, "position")
		digit := rapid.SampledFrom([]byte("0123456789abcdef")).Filter(func(b byte) bool { return b != token[at] }).Draw(t, "digit")
		refused(signer.Verify(grant.Session, token[:at]+string(digit)+token[at+1:], inTime))
		refused(signer.Verify(grant.Session, token[:at], inTime))
		refused(signer.Verify(grant.Session+"x", token, inTime))
		refused(signer.Verify(grant.Session, token, grant.ExpiresAt))
		refused(sessiontoken.NewSigner([]byte("other")).Verify(grant.Session, token, inTime))
	})
}
