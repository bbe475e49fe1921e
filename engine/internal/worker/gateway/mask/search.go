package mask

import "slices"

const (
	// deepestEncoding is how many layers of base64 and hex are decoded.
	deepestEncoding = 2
	// ShortestEncoded is the shortest secret that is looked for in base64 and hex. A shorter one would be found by chance.
	ShortestEncoded = 6
)

// match is a range of a text that encodes a secret, or a fragment of it.
type match struct {
	start, end int
	secret     string
}

// blank overwrites the match with asterisks. It keeps line breaks, which may frame the text, and the NULs of UTF-16.
func (m match) blank(text []byte) {
	for i := m.start; i < m.end; i++ {
		if b := text[i]; b != '\n' && b != '\r' && b != 0 {
			text[i] = '*'
		}
	}
}

// searcher holds the buffers of a search, one set for each layer of encoding.
type searcher struct {
	*Set
	layers [deepestEncoding + 1]struct{ unescaped, digits, decoded []byte }
}

// search returns matches that may overlap, in no order.
func (s *searcher) search(text []byte) []match {
	matches := s.searchLayer(text, 0)
	for i := range matches {
		// A backslash before an asterisk would be no valid JSON.
		for m := &matches[i]; m.start > 0 && text[m.start-1] == '\\'; {
			m.start--
		}
	}
	return matches
}

func (s *searcher) searchLayer(text []byte, depth int) (matches []match) {
	for start, end := nextRun(text, 0, &s.printable, s.shortest); start < end; start, end = nextRun(text, end, &s.printable, s.shortest) {
		for _, m := range s.searchPrintable(text[start:end], depth) {
			matches = append(matches, match{start + m.start, start + m.end, m.secret})
		}
	}
	return matches
}

// nextRun finds the next run of bytes of the set that has the minimum length. It skips most shorter runs without
// reading them.
func nextRun(text []byte, from int, set *byteSet, least int) (start, end int) {
	for start = from; start+least <= len(text); {
		i := start + least - 1
		if least >= 4 && !set.hasFour(text[i-3:]) {
			start = i - 2
			continue
		}
		for i >= start && set[text[i]] {
			i--
		}
		if i < start {
			return start, start + least + set.span(text[start+least:])
		}
		start = i + 1
	}
	return len(text), len(text)
}

// searchPrintable searches the text as it is too, since what precedes a secret can make its start look like an escape.
func (s *searcher) searchPrintable(text []byte, depth int) (matches []match) {
	for _, h := range s.findAnchors(text, depth) {
		matches = append(matches, h.spread(text, nil))
	}
	layer := &s.layers[depth]
	layer.unescaped = unescape(layer.unescaped[:0], text, nil)
	plain := layer.unescaped
	var hits []hit
	if len(plain) != len(text) { // every escape is longer than its meaning
		hits = s.findAnchors(plain, depth)
	}
	var found []match
	if depth < deepestEncoding {
		found = slices.Concat(s.searchBase64(plain, depth), s.searchHex(plain, depth))
	}
	if len(hits)+len(found) == 0 {
		return matches
	}
	origins := make([]origin, 0, len(plain))
	unescape(nil, text, &origins)
	for _, h := range hits {
		found = append(found, h.spread(plain, origins))
	}
	for _, m := range found {
		matches = append(matches, match{origins[m.start].start, origins[m.end-1].end, m.secret})
	}
	return matches
}

// hit is an anchor that starts at a place in a text.
type hit struct {
	*anchor
	start int
}

func (s *Set) findAnchors(text []byte, depth int) (hits []hit) {
	for i := 0; i+s.gramSize <= len(text); i += s.stride {
		key := gramOf(text[i : i+s.gramSize])
		if hash := hashOf(key); s.filter[hash/8]&(1<<(hash%8)) == 0 {
			continue
		}
		for _, place := range s.grams[key] {
			if start := i - place.at; start >= 0 && hasFoldedPrefix(text[start:], place.text) &&
				(depth == 0 || place.length >= ShortestEncoded) {
				hits = append(hits, hit{anchor: place.anchor, start: start})
			}
		}
	}
	return hits
}

func hasFoldedPrefix(text, prefix []byte) bool {
	return len(text) >= len(prefix) && slices.EqualFunc(text[:len(prefix)], prefix, func(a, b byte) bool { return folded[a] == b })
}

// spread widens a hit to where the rest of its secret would be, as far as the secret's alphabet and the line go.
func (h hit) spread(text []byte, origins []origin) match {
	startsLine := func(i int) bool { return origins != nil && origins[i].startsLine }
	start, end := h.start, h.start+len(h.text)
	for first := max(0, h.start-h.offset); start > first && h.alphabet[text[start-1]] && !startsLine(start); {
		start--
	}
	for last := min(len(text), h.start-h.offset+h.length); end < last && h.alphabet[text[end]] && !startsLine(end); {
		end++
	}
	return match{start, end, h.name}
}

var (
	base64Digits = setOf(alphanumerics + "+/-_")
	hexText      = setOf("0123456789abcdefABCDEF :")
	// base64Value is for both alphabets.
	base64Value = func() (table [256]uint32) {
		for value, digit := range []byte(alphanumerics + "+/") {
			table[digit] = uint32(value)
		}
		table['-'], table['_'] = table['+'], table['/']
		return table
	}()
)

// searchBase64 reads each run of digits in four ways, since any of its first four could start a group.
// It decodes only the stretches that stand for text, of which base64 of binary data and ordinary words have few.
func (s *searcher) searchBase64(text []byte, depth int) (matches []match) {
	shortest := max(s.shortest, ShortestEncoded)
	layer, least, wholeGroups := &s.layers[depth], shortest*4/3, (shortest-2)/3
	for start, end := nextRun(text, 0, &base64Digits, least); start < end; start, end = nextRun(text, end, &base64Digits, least) {
		run := text[start:end]
		for skipped := range 4 {
			for from, to := s.nextText(run, skipped, wholeGroups); from < to; from, to = s.nextText(run, to, wholeGroups) {
				// The groups on either side may be text in part.
				layer.decoded = appendGroups(layer.decoded[:0], run, from-4, to+4)
				for _, m := range s.searchLayer(layer.decoded, depth+1) {
					offset := start + from - 4
					matches = append(matches, match{max(start, offset+m.start*4/3), min(end, offset+(m.end*4+2)/3), m.secret})
				}
			}
		}
	}
	return matches
}

// nextText finds the next run of base64 groups, of four digits each, that decode to printable bytes.
func (s *Set) nextText(run []byte, from, leastGroups int) (start, end int) {
	for start = from; start+4*leastGroups <= len(run); {
		i := start + 4*(leastGroups-1)
		for i >= start && s.isText(run[i:]) {
			i -= 4
		}
		if i < start {
			for end = start + 4*leastGroups; end+4 <= len(run) && s.isText(run[end:]); {
				end += 4
			}
			return start, end
		}
		start = i + 4
	}
	return len(run), len(run)
}

func (s *Set) isText(group []byte) bool {
	group = group[:4]
	bits := base64Value[group[0]]<<18 | base64Value[group[1]]<<12 | base64Value[group[2]]<<6 | base64Value[group[3]]
	return bit(s.printable[byte(bits>>16)])&bit(s.printable[byte(bits>>8)])&bit(s.printable[byte(bits)]) != 0
}

// appendGroups decodes run[from:to], and takes the digits beyond the run's ends for zeros.
func appendGroups(out, run []byte, from, to int) []byte {
	for ; from < to; from += 4 {
		var bits uint32
		for i := from; i < from+4; i++ {
			if bits <<= 6; 0 <= i && i < len(run) {
				bits |= base64Value[run[i]]
			}
		}
		out = append(out, byte(bits>>16), byte(bits>>8), byte(bits))
	}
	return out
}

// searchHex decodes each run of digits in two ways. Spaces and colons between the digits are passed over.
func (s *searcher) searchHex(text []byte, depth int) (matches []match) {
	layer, least := &s.layers[depth], max(s.shortest, ShortestEncoded)*2
	for start, end := nextRun(text, 0, &hexText, least); start < end; start, end = nextRun(text, end, &hexText, least) {
		layer.digits = layer.digits[:0]
		for _, b := range text[start:end] {
			if hexValue[b] < 16 {
				layer.digits = append(layer.digits, hexValue[b])
			}
		}
		var places []int // of the digits in text
		for skipped := range 2 {
			layer.decoded = layer.decoded[:0]
			for i := skipped; i+1 < len(layer.digits); i += 2 {
				layer.decoded = append(layer.decoded, layer.digits[i]<<4|layer.digits[i+1])
			}
			for _, m := range s.searchLayer(layer.decoded, depth+1) {
				for i := start; len(places) < len(layer.digits); i++ {
					if hexValue[text[i]] < 16 {
						places = append(places, i)
					}
				}
				matches = append(matches, match{places[skipped+2*m.start], places[skipped+2*m.end-1] + 1, m.secret})
			}
		}
	}
	return matches
}
