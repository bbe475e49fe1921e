package files

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/space/engine"
)

// access is what a signature allows.
type access string

const (
	reading access = "read"
	writing access = "write"
)

var (
	errBadSignature = engine.Errorf(engine.CodeUnauthorized,
		"invalid signature: the URL was changed, its sandbox is gone or its key was revoked")
	errExpired = engine.Errorf(engine.CodeUnauthorized, "signature is already expired") // Clients compare this text.
)

// signature is a digest of a request with an access token in the middle.
type signature struct {
	digest []byte
	// before has taken in what precedes the token, so that a long path does not make each attempt more expensive.
	before hash.Cloner
	after  string
}

func parseSignature(query url.Values, access access) (signature, error) {
	encoded, known := strings.CutPrefix(query.Get("signature"), "v1_")
	// Not every client escapes a plus.
	digest, err := base64.RawStdEncoding.DecodeString(strings.ReplaceAll(encoded, " ", "+"))
	if !known || err != nil || len(digest) != sha256.Size {
		return signature{}, errBadSignature
	}
	signed := signature{digest: digest, before: sha256.New().(hash.Cloner)}
	signed.before.Write([]byte(query.Get("path") + ":" + string(access) + ":" + query.Get("username") + ":"))
	if query.Has("signature_expiration") {
		expiry, err := strconv.ParseInt(query.Get("signature_expiration"), 10, 64)
		if err != nil {
			return signature{}, invalid("signature_expiration is not a time: give seconds since 1970")
		}
		if expiry < time.Now().Unix() {
			return signature{}, errExpired
		}
		signed.after = ":" + strconv.FormatInt(expiry, 10)
	}
	return signed, nil
}

func (s signature) madeWith(token string) bool {
	sum, err := s.before.Clone()
	if err != nil {
		return false
	}
	sum.Write([]byte(token + s.after))
	return subtle.ConstantTimeCompare(sum.Sum(nil), s.digest) == 1
}
