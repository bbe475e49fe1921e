// Package e2bkey writes a token in the form that E2B's SDKs ask of an API key: e2b_ and hex digits.
// It serves the engine and the space command, and is not offered to other programs.
package e2bkey

import (
	"encoding/hex"
	"strings"
)

const prefix = "e2b_"

// Of returns the key that stands for a token. It is as secret as the token.
func Of(token string) string { return prefix + hex.EncodeToString([]byte(token)) }

// Token undoes Of. Any other text, such as a token itself, passes as it is.
func Token(key string) string {
	digits, isKey := strings.CutPrefix(key, prefix)
	if token, err := hex.DecodeString(digits); isKey && err == nil {
		return string(token)
	}
	return key
}
