// Package mask replaces secrets in replies with asterisks. It decodes what it searches, so a secret is found however it
// is escaped, in base64 and in hex, and it finds long fragments too. Masking never changes a length.
//
// A guest can often make a host repeat a guess, and then sees whether that was masked. So a secret is recognized only by
// anchors, pieces that are too long to guess, and the mask spreads from an anchor by the kind of the characters next to
// it. If it spread only over matching characters, whoever knew one anchor could find the rest one character at a time.
package mask

import (
	"bytes"
	"regexp"
)

const (
	// anchorBits is the estimated entropy of an anchor. A weak secret has weaker ones, of 60% of its own.
	anchorBits = 55
	// strideBits is the estimated entropy between the starts of two anchors. Every fragment with
	// anchorBits+strideBits holds an anchor: 16 characters of a typical key, or 21 hex digits.
	strideBits = 30
	// shortestAnchor keeps words out of the anchors of a weak secret. A secret that is shorter is found only whole.
	shortestAnchor      = 10
	longestVendorPrefix = 16
	mostVendorWords     = 3
)

// Secret is a value that a reply must not show.
type Secret struct {
	Name, Value string
}

// pattern is a secret's value, or what unescape makes of it.
type pattern struct {
	name     string
	length   int
	alphabet byteSet
}

// anchor is a piece of a pattern, with its case folded.
type anchor struct {
	*pattern
	offset int
	text   []byte
}

// byteSet is indexed by a byte.
type byteSet [256]bool

const alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

func setOf(members string) (set byteSet) {
	set.add(members)
	return set
}

func (s *byteSet) add(members string) {
	for _, b := range []byte(members) {
		s[b] = true
	}
}

// hasFour tests the first four bytes of text with a single branch, which makes the search several times as fast.
func (s *byteSet) hasFour(text []byte) bool {
	text = text[:4]
	return bit(s[text[0]])&bit(s[text[1]])&bit(s[text[2]])&bit(s[text[3]]) != 0
}

func bit(set bool) (b uint8) {
	if set {
		b = 1
	}
	return b
}

// span is the length of the start of text that is in the set.
func (s *byteSet) span(text []byte) (length int) {
	for length+4 <= len(text) && s.hasFour(text[length:]) {
		length += 4
	}
	for length < len(text) && s[text[length]] {
		length++
	}
	return length
}

// folded ignores case, and the difference between a space and the + that forms write for it.
var folded = func() (table [256]byte) {
	for b := range table {
		table[b] = byte(b)
	}
	for b := byte('A'); b <= 'Z'; b++ {
		table[b] = b - 'A' + 'a'
	}
	table[' '] = '+'
	return table
}()

func fold(text []byte) []byte {
	result := make([]byte, len(text))
	for i, b := range text {
		result[i] = folded[b]
	}
	return result
}

func anchorsOf(name string, value []byte) (anchors []anchor) {
	p := &pattern{name: name, length: len(value), alphabet: setOf(alphanumerics + string(value))}
	if p.alphabet[' '] {
		p.alphabet['+'] = true
	}
	text, bits := fold(value), estimateBits(value)
	add := func(start, end int) {
		anchors = append(anchors, anchor{pattern: p, offset: start, text: text[start:end]})
	}
	first := publicLength(value, bits)
	if len(value)-first < shortestAnchor {
		add(0, len(value))
		return anchors
	}
	wanted := min(anchorBits, sum(bits[first:])*3/5)
	last := len(value) - shortestAnchor
	for sum(bits[last:]) < wanted {
		last--
	}
	for start := first; start < last; start = advance(bits, start, wanted*strideBits/anchorBits) {
		add(start, max(start+shortestAnchor, advance(bits, start, wanted)))
	}
	add(last, len(value))
	return anchors
}

func sum(bits []int) (total int) {
	for _, b := range bits {
		total += b
	}
	return total
}

// advance returns the first position after start at which the bits in between add up to wanted, or else the end.
func advance(bits []int, start, wanted int) int {
	for ; start < len(bits) && wanted > 0; start++ {
		wanted -= bits[start]
	}
	return start
}

var (
	token = regexp.MustCompile(`[[:alnum:]]+`)
	// predictable are the kinds of token with less than the 5 bits a character that letters and digits have without case.
	predictable = []struct {
		kind *regexp.Regexp
		bits int
	}{
		{regexp.MustCompile(`^[A-Z]?[a-z]{4,14}$`), 2},
		{regexp.MustCompile(`^[0-9]{4,}$`), 3},
		{regexp.MustCompile(`^[[:xdigit:]]{4,}$`), 4},
	}
	// vendorWord matches one word of the likes of sk-ant-api03-, github_pat_ and xoxb-.
	vendorWord = regexp.MustCompile(`^[A-Z]?[a-z]{1,8}[0-9]{0,2}[-_ ]`)
	// loginPrefix matches the "user:" of a login, and the header and claims of a JWT, which its siblings share.
	loginPrefix = regexp.MustCompile(`^([A-Z]{0,2}[a-z0-9.@_+/-]*:|eyJ[\w-]*\.[\w-]*\.)`)
)

// estimateBits guesses the entropy of each byte, so that words and numbers make longer anchors than random text does.
func estimateBits(value []byte) []int {
	bits := make([]int, len(value))
	for i := range bits {
		bits[i] = 5
	}
	for _, at := range token.FindAllIndex(value, -1) {
		for _, p := range predictable {
			if p.kind.Match(value[at[0]:at[1]]) {
				for i := at[0]; i < at[1]; i++ {
					bits[i] = p.bits
				}
				break
			}
		}
	}
	return bits
}

// publicLength is the length of the value's start that is no secret by itself, and that ordinary replies may well hold.
func publicLength(value []byte, bits []int) (length int) {
	// Some logins have the key in place of the user, and a fixed word as the password.
	if login := loginPrefix.Find(value); sum(bits[len(login):]) >= anchorBits || bytes.ContainsRune(login, '@') {
		length = len(login)
	}
	// A random group of letters looks like a vendor's word, so a word is public only if enough of the key follows it.
	limit := min(len(value), length+longestVendorPrefix)
	for range mostVendorWords {
		end := length + len(vendorWord.Find(value[length:limit]))
		if sum(bits[end:]) < anchorBits {
			break
		}
		length = end
	}
	return length
}

// spellingsOf returns the value, and its unescaped form if it happens to contain what reads as an escape.
func spellingsOf(value string) [][]byte {
	plain := []byte(value)
	if decoded := unescape(nil, plain, nil); len(decoded) > 0 && !bytes.Equal(decoded, plain) {
		return [][]byte{plain, decoded}
	}
	return [][]byte{plain}
}
