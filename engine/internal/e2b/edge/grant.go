package edge

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/service"
)

// Purpose is what a grant opens.
type Purpose string

// The purposes of grants.
const (
	ForEnvd    Purpose = "envd"
	ForTraffic Purpose = "traffic"
	ForVolume  Purpose = "volume"
	ForUpload  Purpose = "upload"
)

const uuidBytes = len(uuid.UUID{})

// Grant returns a token for one thing with a UUID. It is the same each time, and lasts as long as the key that asked for it.
func (e *Edge) Grant(purpose Purpose, subject ShortID, key engine.TokenID) string {
	// The administrator's key has no id, and stands as the nil UUID.
	subjectID, _ := uuid.Parse(string(subject))
	keyID, _ := uuid.Parse(strings.TrimPrefix(string(key), engine.TokenIDPrefix))
	claims := slices.Concat(subjectID[:], keyID[:])
	return hex.EncodeToString(slices.Concat(claims, e.mac(purpose, claims)))
}

// Redeem returns what a token opens, and for whom. One that is forged, or whose key is revoked or expired, is CodeUnauthorized.
func (e *Edge) Redeem(ctx context.Context, purpose Purpose, token string) (ShortID, service.Caller, error) {
	if !e.Issued(purpose, token) {
		return "", service.Caller{}, NotIssued(purpose)
	}
	raw, _ := hex.DecodeString(token)
	var key engine.TokenID
	if id := uuid.UUID(raw[uuidBytes : 2*uuidBytes]); id != uuid.Nil {
		key = engine.TokenID(engine.TokenIDPrefix + id.String())
	}
	caller, err := e.Auth.Holder(ctx, key)
	return ShortID(hex.EncodeToString(raw[:uuidBytes])), caller, err
}

// Issued reports whether Grant made a token, whether or not its key is still good.
func (e *Edge) Issued(purpose Purpose, token string) bool {
	raw, err := hex.DecodeString(token)
	return err == nil && len(raw) == 3*uuidBytes && hmac.Equal(raw[2*uuidBytes:], e.mac(purpose, raw[:2*uuidBytes]))
}

// NotIssued is the error for a token that Grant did not make.
func NotIssued(purpose Purpose) error {
	return engine.Errorf(engine.CodeUnauthorized, "the %s token is missing, or not one of this engine's", purpose)
}

func (e *Edge) mac(purpose Purpose, claims []byte) []byte {
	mac := hmac.New(sha256.New, e.grantKey)
	mac.Write(claims)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)[:uuidBytes]
}
