package mask

import (
	"net/http"
	"slices"
	"unicode/utf8"
)

const (
	// gramLength is the length of the n-grams that the search looks up.
	gramLength = 4
	filterBits = 15
	// longestExpansion is how many bytes a reply may spend on each byte of a secret, and still be searched across chunks.
	longestExpansion = 16
)

// Set is the secrets that one reply must not show. It never changes.
type Set struct {
	// grams has the anchors by each run of gramSize bytes at their start, and filter has a bit for each key's hash.
	grams  map[uint32][]gramPlace
	filter [1 << filterBits / 8]byte
	// Looking up one gram in every stride bytes meets each anchor, the shortest too.
	shortest, gramSize, stride int

	// printable has the bytes that a secret can be spelled with.
	printable byteSet
	reach     int
	tails     tailRules
}

type gramPlace struct {
	*anchor
	at int
}

// NewSet takes secrets whose values are not empty.
func NewSet(secrets ...Secret) *Set {
	s := &Set{grams: map[uint32][]gramPlace{}, printable: setOf("\x00\t\r\n"), tails: newTailRules(secrets), shortest: 16}
	for b := ' '; b <= '~'; b++ {
		s.printable[b] = true
	}
	var anchors []anchor
	for _, secret := range secrets {
		s.reach = max(s.reach, longestExpansion*(len(secret.Value)+utf8.UTFMax))
		for _, spelling := range spellingsOf(secret.Value) {
			s.printable.add(string(spelling))
			anchors = append(anchors, anchorsOf(secret.Name, spelling)...)
		}
	}
	for _, a := range anchors {
		s.shortest = min(s.shortest, len(a.text))
	}
	s.gramSize = min(gramLength, s.shortest)
	s.stride = s.shortest - s.gramSize + 1
	for i := range anchors {
		for at := range s.stride {
			key := gramOf(anchors[i].text[at : at+s.gramSize])
			s.grams[key] = append(s.grams[key], gramPlace{anchor: &anchors[i], at: at})
			s.filter[hashOf(key)/8] |= 1 << (hashOf(key) % 8)
		}
	}
	return s
}

func gramOf(text []byte) (key uint32) {
	if len(text) == gramLength {
		return uint32(folded[text[0]])<<24 | uint32(folded[text[1]])<<16 | uint32(folded[text[2]])<<8 | uint32(folded[text[3]])
	}
	for _, b := range text {
		key = key<<8 | uint32(folded[b])
	}
	return key
}

func hashOf(key uint32) uint32 { return key * 0x9e3779b1 >> (32 - filterBits) }

// Reach is the most bytes that an encoded secret can span in a reply. Masking a part of a reply needs that many bytes
// on either side.
func (s *Set) Reach() int { return s.reach }

// Report is called with the name of a secret that is being masked, before the masked text is sent. It may be called
// repeatedly.
type Report func(secret string)

// Text returns text with the secrets masked.
func (s *Set) Text(text string, report Report) string {
	masked := []byte(text)
	for _, m := range (&searcher{Set: s}).search(masked) {
		m.blank(masked)
		report(m.secret)
	}
	return string(masked)
}

// Header masks the names and the values of a header.
func (s *Set) Header(header http.Header, report Report) {
	renamed := http.Header{}
	for name, values := range header {
		for i := range values {
			values[i] = s.Text(values[i], report)
		}
		if masked := s.Text(name, report); masked != name {
			renamed[masked] = slices.Concat(renamed[masked], values)
			delete(header, name)
		}
	}
	for name, values := range renamed {
		header[name] = values
	}
}
