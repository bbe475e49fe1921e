package engine

import (
	"regexp"
	"strings"

	"github.com/google/uuid"
)

// ShortIDDigits is the number of digits in a short id, and the least that the start of an id must have.
const ShortIDDigits = 8

// ShortID returns an id's prefix and its last digits, such as sbx_65ef13c1. The first digits are the time of creation,
// which many ids share. No name can start with the prefix, so a short id is never a name.
func ShortID[ID ~string](id ID) string {
	prefix, digits, found := strings.Cut(string(id), "_")
	if !found || len(digits) <= ShortIDDigits {
		return string(id)
	}
	return prefix + "_" + digits[len(digits)-ShortIDDigits:]
}

// IDPattern is the ids that a user's text can stand for. An id matches if it has the Start or the End.
type IDPattern struct {
	// Start includes the prefix, and may be a whole id. End is the digits of a short id. Either may be empty.
	Start, End string
	// Bare is set if the text had no prefix. It is then also a valid name, and a name takes precedence.
	Bare bool
}

var idDigits = pattern{regexp.MustCompile(`^[0-9a-f-]+$`), ShortIDDigits, len(uuid.Nil.String())}

// ParseIDPattern reads an id or a short id, with or without its prefix, or the start of an id with its prefix.
// It returns false for any other text, which can then only be a name.
func ParseIDPattern(prefix, text string) (IDPattern, bool) {
	digits, prefixed := strings.CutPrefix(text, prefix)
	if prefixed {
		digits = strings.ToLower(digits)
	}
	if !idDigits.MatchString(digits) {
		return IDPattern{}, false
	}
	p := IDPattern{Bare: !prefixed}
	if whole, err := uuid.Parse(digits); err == nil { // E2B's SDKs show an id without its hyphens.
		p.Start = prefix + whole.String()
	} else if prefixed {
		p.Start = prefix + digits
	}
	if len(digits) == ShortIDDigits && !strings.Contains(digits, "-") {
		p.End = digits
	}
	return p, p.Start != "" || p.End != ""
}

// Matches reports whether the pattern stands for id.
func (p IDPattern) Matches(id string) bool {
	return p.Start != "" && strings.HasPrefix(id, p.Start) || p.End != "" && strings.HasSuffix(id, p.End)
}
