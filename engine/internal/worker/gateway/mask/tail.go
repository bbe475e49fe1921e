package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
)

const (
	// openingLength is how much of a secret's start a paused stream is compared with. A guest that times the pauses
	// could learn that much, and would learn all of the secret if the comparison went on.
	openingLength = 4
)

// tailRules decide how much of the end of a stream must be held back until more bytes arrive.
type tailRules struct {
	// joins has the bytes that can occur anywhere in an encoded secret.
	joins    byteSet
	openings []opening
}

// opening is the first bytes of a secret in one encoding, folded, and the length of the whole.
type opening struct {
	text   []byte
	length int
}

func newTailRules(secrets []Secret) tailRules {
	rules := tailRules{joins: setOf(alphanumerics + "+/-_%&#;\\\x00\r\n")}
	add := func(spelling []byte) {
		if len(spelling) > 0 {
			rules.openings = append(rules.openings,
				opening{text: fold(spelling[:min(len(spelling), openingLength)]), length: len(spelling)})
		}
	}
	for _, secret := range secrets {
		rules.joins.add(secret.Value + strings.ReplaceAll(secret.Value, "+", " "))
		for _, value := range spellingsOf(secret.Value) {
			add(value)
			add(hex.AppendEncode(nil, value))
			for shift := range 3 {
				shifted := append(make([]byte, shift), value...)
				for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
					// The digits that the value shares with the bytes around it are left out.
					add(encoding.AppendEncode(nil, shifted)[(shift*4+2)/3 : len(shifted)*4/3])
				}
			}
		}
	}
	return rules
}

// runStart returns the start of the longest suffix of text that further bytes could turn into a match. It looks only at
// the classes of the bytes. A blank line, such as the end of a server-sent event, is never part of a match.
func (r *tailRules) runStart(text []byte) int {
	lastBreak := -1 // while only white space follows it
	for i := len(text) - 1; i >= 0; i-- {
		switch b := text[i]; {
		case b == '\n' && lastBreak >= 0:
			return lastBreak + 1
		case b == '\n':
			lastBreak = i
		case b == '\r':
		case r.joins[b] || separatesHex(text, i):
			lastBreak = -1
		case b == ' ' || b == '\t':
			indentation := len(bytes.TrimRight(text[:i], " \t"))
			if !bytes.HasSuffix(text[:indentation], []byte("\n")) && !bytes.HasSuffix(text[:indentation], []byte(`\n`)) {
				return max(i, lastBreak) + 1
			}
			i = indentation
		default:
			return max(i, lastBreak) + 1
		}
	}
	return 0
}

func separatesHex(text []byte, i int) bool {
	return (text[i] == ' ' || text[i] == ':') && i >= 2 && hexValue[text[i-1]] < 16 && hexValue[text[i-2]] < 16
}

var (
	unfinishedEscape = regexp.MustCompile(`(%u?[[:xdigit:]]{0,3}|\\([uUx][[:xdigit:]]{0,7}|[0-7]{0,2})|&#?[[:alnum:]]{0,8})+$`)
	// endOfShortLine tells a line that ends in a word from one of wrapped base64.
	endOfShortLine = regexp.MustCompile(`(^|[^\w+/-])[\w+/-]{0,15}\r?\n$`)
)

// openingIn returns where a secret seems to start in a run that runStart found, or else the run's length.
// It is not whole if the run ends before the opening does, as much ordinary text happens to.
func (r *tailRules) openingIn(run []byte) (start int, whole bool) {
	var origins []origin
	plain := unescape(nil, run, &origins)
	if at := unfinishedEscape.FindIndex(plain); at != nil {
		plain = plain[:at[0]]
	}
	lineEnded := endOfShortLine.Match(run)
	for i := range plain {
		for _, o := range r.openings {
			rest := plain[i:]
			whole = len(rest) >= len(o.text)
			if len(rest) < o.length && hasFoldedPrefix(rest, o.text[:min(len(rest), len(o.text))]) && (whole || !lineEnded) {
				return origins[i].start, whole
			}
		}
	}
	if len(plain) < len(origins) {
		return origins[len(plain)].start, false
	}
	return len(run), false
}
