package mcp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/space/engine/lib/termtext"
)

const replacement = string(utf8.RuneError)

// headTail keeps the start and the end of a stream of any length.
type headTail struct {
	limit      int // for each
	head, tail []byte
	size       int64
}

func (e *headTail) Write(p []byte) (int, error) {
	e.size += int64(len(p))
	taken := min(len(p), e.limit-len(e.head))
	e.head = append(e.head, p[:taken]...)
	if e.tail = append(e.tail, p[taken:]...); len(e.tail) > 2*e.limit {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.limit:]...)
	}
	return len(p), nil
}

// text returns the stream in at most limit bytes, which must not exceed twice e.limit. If the result is not the exact
// stream, a marker says so, and gives the offset from which read_output has the rest.
func (e *headTail) text(limit int) (text string, cut bool) {
	kept := append(bytes.Clone(e.head), e.tail...)
	head, tail := kept, []byte(nil)
	if e.size > int64(limit) {
		head, tail = withoutSplitEnd(kept[:limit/2]), withoutSplitStart(kept[len(kept)-limit/2:])
	}
	if bytes.IndexByte(head, 0) >= 0 || bytes.IndexByte(tail, 0) >= 0 {
		return fmt.Sprintf("[%d bytes of binary output: read_output has them in base64]", e.size), true
	}
	// A question mark is no longer than the byte that it replaces.
	text = strings.ToValidUTF8(string(head), "?")
	if missing := e.size - int64(len(head)+len(tail)); missing > 0 {
		text += fmt.Sprintf("\n[%d bytes cut: read_output has them from offset %d]\n%s",
			missing, len(head), strings.ToValidUTF8(string(tail), "?"))
		cut = true
	}
	if !utf8.Valid(head) || !utf8.Valid(tail) {
		return text + "\n[bytes that are not UTF-8 are shown as ?: read_output has them in base64]", true
	}
	return text, cut
}

// share splits limit between two streams: half each, and what one does not need goes to the other.
func share(limit int, first, second int64) (int, int) {
	forFirst := int(min(first, max(int64(limit/2), int64(limit)-second)))
	return forFirst, limit - forFirst
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// withoutSplitEnd drops a last character that is not whole.
func withoutSplitEnd(data []byte) []byte { return data[:termtext.WholeCharacters(data)] }

// withoutSplitStart drops what is left of a character that began earlier.
func withoutSplitStart(data []byte) []byte {
	for i := range min(len(data), utf8.UTFMax) {
		if utf8.RuneStart(data[i]) {
			return data[i:]
		}
	}
	return data
}

// encoding is how bytes are written in a tool's arguments or result.
type encoding string

const (
	asText   encoding = "utf-8"
	asBase64 encoding = "base64"
)

// page is a part of a file or of a stream, byte for byte.
type page struct {
	Content    string   `json:"content"`
	Encoding   encoding `json:"encoding" jsonschema:"utf-8, or base64 if this part is not text."`
	Offset     int64    `json:"offset" jsonschema:"The byte at which content starts."`
	Size       int64    `json:"size" jsonschema:"The bytes of the whole."`
	NextOffset int64    `json:"next_offset,omitempty" jsonschema:"Set if content was cut: the offset to ask for next."`
}

// newPage takes at most limit bytes of content from data, which starts at offset, and is longer if more follows.
func newPage(data []byte, offset, size int64, limit int) page {
	p := page{Encoding: asText, Offset: offset, Size: max(size, offset+int64(len(data)))}
	if len(data) == 0 {
		p.Size = size
	}
	taken := data
	if len(data) > limit {
		taken = withoutSplitEnd(data[:limit])
	}
	p.Content = string(taken)
	if !isText(taken) {
		taken = data[:min(len(data), base64.StdEncoding.DecodedLen(limit))]
		p.Encoding, p.Content = asBase64, base64.StdEncoding.EncodeToString(taken)
	}
	if len(taken) < len(data) {
		p.NextOffset = offset + int64(len(taken))
	}
	return p
}

func (p page) String() string {
	text := p.Content
	switch {
	case text == "":
		text = fmt.Sprintf("[nothing at offset %d: the size is %d bytes]", p.Offset, p.Size)
	case p.Encoding == asBase64:
		text = "[not text, so in base64]\n" + text
	}
	if p.NextOffset > 0 {
		text += fmt.Sprintf("\n[cut: the size is %d bytes; call again with offset %d for more]", p.Size, p.NextOffset)
	}
	return text
}

// window keeps limit bytes of a stream from an offset on.
type window struct {
	offset int64
	limit  int
	kept   []byte
	size   int64
}

func (w *window) take(p []byte) {
	wanted := p[min(int64(len(p)), max(0, w.offset-w.size)):]
	w.kept = append(w.kept, wanted[:min(len(wanted), w.limit-len(w.kept))]...)
	w.size += int64(len(p))
}
