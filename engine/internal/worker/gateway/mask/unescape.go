package mask

import (
	"bytes"
	"html"
	"unicode/utf16"
	"unicode/utf8"
)

// origin is where a byte of unescaped text came from.
type origin struct {
	start, end int
	// startsLine is set if a line break was dropped just before it.
	startsLine bool
}

// literal has the bytes that start no escape, and that unescape does not drop.
var literal = func() (set byteSet) {
	for b := range set {
		set[b] = bytes.IndexByte([]byte("%\\&\r\n\x00"), byte(b)) < 0
	}
	return set
}()

const (
	// longestEscape is that of an HTML entity such as &DiacriticalAcute;.
	longestEscape = 24
	// deepestEscape bounds how many escapes can be unfinished within one another.
	deepestEscape = 4
)

// unescape appends text to out with its percent, backslash and HTML escapes decoded, however they are mixed and
// nested. It drops backslashes, NULs as in UTF-16, and single line breaks with the indentation after them.
// If origins is not nil, it gets an entry for each byte of the result.
func unescape(out, text []byte, origins *[]origin) []byte {
	u := unescaper{out: out, origins: origins}
	for i := 0; i < len(text); i++ {
		if u.depth == 0 && !u.afterBreak && origins == nil {
			plain := i
			i += literal.span(text[i:])
			if u.out = append(u.out, text[plain:i]...); i == len(text) {
				break
			}
		}
		u.push(text[i], origin{start: i, end: i + 1})
	}
	return u.out
}

// unescaper decodes each escape as soon as it is complete, and reads the result again.
type unescaper struct {
	out     []byte
	origins *[]origin
	// open has the positions in out of the unfinished escapes, the innermost last.
	open       [deepestEscape]int
	depth      int
	afterBreak bool
}

func (u *unescaper) push(b byte, from origin) {
	switch {
	case b == 0 || b == '\r' || u.afterBreak && (b == ' ' || b == '\t'):
		return
	case b == '\n' && !u.afterBreak:
		u.afterBreak = true
		return
	case b == '\\' && u.depth > 0 && u.open[u.depth-1] == len(u.out)-1 && u.out[len(u.out)-1] == '\\':
		return
	}
	from.startsLine = from.startsLine || u.afterBreak
	u.afterBreak = false
	u.out = append(u.out, b)
	if u.origins != nil {
		*u.origins = append(*u.origins, from)
	}
	if b == '%' || b == '\\' || b == '&' {
		if u.depth == deepestEscape {
			u.depth = copy(u.open[:], u.open[1:])
		}
		u.open[u.depth] = len(u.out) - 1
		u.depth++
		return
	}
	if u.depth > 0 {
		u.reduce()
	}
}

// reduce replaces the innermost escape if it is complete.
func (u *unescaper) reduce() {
	start := u.open[u.depth-1]
	var buffer [2 * utf8.UTFMax]byte
	decoded, state := decodeEscape(buffer[:0], u.out[start:])
	switch state {
	case unfinished:
		return
	case invalid:
		u.depth = 0
		return
	case complete:
	}
	var from origin
	if u.origins != nil {
		all := *u.origins
		from = all[start]
		from.end = all[len(all)-1].end
		*u.origins = all[:start]
	}
	u.out, u.depth = u.out[:start], u.depth-1
	if high, isPair := u.pendingSurrogate(decoded); isPair {
		decoded = utf8.AppendRune(buffer[:0], utf16.DecodeRune(high, surrogateAt(decoded)))
		if u.out = u.out[:start-surrogateBytes]; u.origins != nil {
			from.start = (*u.origins)[len(u.out)].start
			*u.origins = (*u.origins)[:len(u.out)]
		}
	}
	for _, b := range decoded {
		u.push(b, from)
	}
}

// surrogateBytes is the length of half a UTF-16 pair in out, where it waits for the other half encoded as UTF-8 would.
const surrogateBytes = 3

func surrogateAt(text []byte) rune {
	if len(text) != surrogateBytes || text[0] != 0xed || text[1] < 0xa0 {
		return 0
	}
	return 0xd000 | rune(text[1]&0x3f)<<6 | rune(text[2]&0x3f)
}

func (u *unescaper) pendingSurrogate(decoded []byte) (high rune, isPair bool) {
	if surrogateAt(decoded) < 0xdc00 || len(u.out) < surrogateBytes || u.depth > 0 {
		return 0, false
	}
	high = surrogateAt(u.out[len(u.out)-surrogateBytes:])
	return high, high != 0 && high < 0xdc00
}

type escapeState uint8

const (
	unfinished escapeState = iota
	complete
	invalid
)

// decodeEscape reads an escape of at least two bytes, and appends its meaning to out.
func decodeEscape(out, escape []byte) ([]byte, escapeState) {
	switch kind := escape[1]; {
	case escape[0] == '&':
		return decodeEntity(out, escape)
	case kind == 'u':
		return decodeDigits(out, escape[2:], 4, 16)
	case escape[0] == '%':
		return decodeDigits(out, escape[1:], 2, 16)
	case kind == 'x':
		return decodeDigits(out, escape[2:], 2, 16)
	case kind == 'U':
		return decodeDigits(out, escape[2:], 8, 16)
	case '0' <= kind && kind <= '3':
		return decodeDigits(out, escape[1:], 3, 8)
	case kind == 'n':
		return append(out, '\n'), complete
	case kind == 'r':
		return append(out, '\r'), complete
	case kind == 't':
		return append(out, '\t'), complete
	default:
		return append(out, kind), complete
	}
}

// decodeDigits takes up to three digits for a byte, and more for a character.
func decodeDigits(out, digits []byte, count int, base rune) ([]byte, escapeState) {
	var value rune
	for _, digit := range digits {
		if rune(hexValue[digit]) >= base {
			return nil, invalid
		}
		value = value*base + rune(hexValue[digit])
	}
	switch {
	case len(digits) < count:
		return nil, unfinished
	case count <= 3:
		return append(out, byte(value)), complete
	case utf16.IsSurrogate(value):
		return append(out, 0xed, 0x80|byte(value>>6)&0x3f, 0x80|byte(value)&0x3f), complete
	default:
		return utf8.AppendRune(out, value), complete
	}
}

var entityBytes = setOf(alphanumerics + "#")

func decodeEntity(out, escape []byte) ([]byte, escapeState) {
	last := escape[len(escape)-1]
	if entityBytes[last] && len(escape) < longestEscape {
		return nil, unfinished
	}
	if last != ';' {
		return nil, invalid
	}
	// Of a name that only starts like an entity, such as &ampx;, the rest is left over.
	if decoded := html.UnescapeString(string(escape)); utf8.RuneCountInString(decoded) == 1 {
		return append(out, decoded...), complete
	}
	return nil, invalid
}

// hexValue is 255 for what is no hex digit.
var hexValue = func() (table [256]byte) {
	for b := range table {
		table[b] = byte(bytes.IndexByte([]byte("0123456789abcdef"), folded[b]))
	}
	return table
}()
