package mcp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

var someText = rapid.StringOfN(rapid.RuneFrom([]rune("a\né€😀")), 0, 200, -1)

func someBytes(t *rapid.T) []byte {
	return append([]byte(someText.Draw(t, "text")), rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...)
}

func inPieces(t *rapid.T, data []byte, take func([]byte)) {
	for len(data) > 0 {
		size := rapid.IntRange(1, len(data)).Draw(t, "piece")
		take(data[:size])
		data = data[size:]
	}
}

func shown(t *rapid.T, data []byte) (text string, cut bool, limit int) {
	stream := &headTail{limit: rapid.IntRange(8, 100).Draw(t, "room")}
	inPieces(t, data, func(piece []byte) { fmt.Fprintf(stream, "%s", piece) })
	limit = rapid.IntRange(stream.limit, 2*stream.limit).Draw(t, "limit")
	text, cut = stream.text(limit)
	return text, cut, limit
}

func TestTheMarkSaysExactlyWhatWasCut(t *testing.T) {
	marked := regexp.MustCompile(`(?s)^(.*)\n\[(\d+) bytes cut: read_output has them from offset (\d+)\]\n(.*)$`)
	rapid.Check(t, func(t *rapid.T) {
		whole := someText.Draw(t, "text")
		text, cut, limit := shown(t, []byte(whole))
		if cut != (len(whole) > limit) {
			t.Fatalf("cut is %v for %d bytes", cut, len(whole))
		}
		if parts := marked.FindStringSubmatch(text); parts != nil {
			missing, _ := strconv.Atoi(parts[2])
			offset, _ := strconv.Atoi(parts[3])
			text = parts[1] + whole[offset:offset+missing] + parts[4]
		}
		if text != whole {
			t.Fatalf("put together: %q", text)
		}
	})
}

func TestAnyOutputBecomesBoundedText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := someBytes(t)
		text, cut, limit := shown(t, data)
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(text) > limit+150 || cut != (text != string(data)) {
			t.Fatalf("%q, cut: %v", text, cut)
		}
	})
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data, limit := someBytes(t), rapid.IntRange(8, 100).Draw(t, "limit")
		var read []byte
		for offset, more := int64(0), true; more; {
			part := &window{offset: offset, limit: limit + 1}
			inPieces(t, data, part.take)
			p := newPage(part.kept, offset, part.size, limit)
			content := []byte(p.Content)
			if p.Encoding == asBase64 {
				content, _ = base64.StdEncoding.DecodeString(p.Content)
			}
			if len(p.Content) > limit || !utf8.ValidString(p.Content) || (isText(data) && p.Encoding != asText) {
				t.Fatalf("%+v", p)
			}
			read, offset, more = append(read, content...), p.NextOffset, p.NextOffset > 0
		}
		if !bytes.Equal(read, data) {
			t.Fatalf("read %q", read)
		}
	})
}

func TestAShortStreamIsNotCutForALongOne(t *testing.T) {
	for sizes, want := range map[[2]int64][2]int{{10, 900}: {10, 90}, {900, 10}: {90, 10}, {900, 900}: {50, 50}} {
		if first, second := share(100, sizes[0], sizes[1]); [2]int{first, second} != want {
			t.Errorf("share(100, %v) = %d, %d", sizes, first, second)
		}
	}
}

func TestAListingGoesOnWhereItWasCut(t *testing.T) {
	files := func(yield func(engine.FileInfo, error) bool) {
		for _, name := range []string{"a", "b", "c"} {
			if !yield(engine.FileInfo{Name: name}, nil) {
				return
			}
		}
	}
	for _, c := range []struct {
		offset, limit int
		want          listing
	}{
		{0, 1, listing{[]entry{{Name: "a"}}, 3, 1}},
		{0, 2 * (entryOverhead + 1), listing{[]entry{{Name: "a"}, {Name: "b"}}, 3, 2}},
		{2, 1, listing{[]entry{{Name: "c"}}, 3, 0}},
		{9, 1, listing{[]entry{}, 3, 0}},
	} {
		if got, err := newListing(files, c.offset, c.limit); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("from %d in %d bytes: got %q, %v, want %q", c.offset, c.limit, got, err, c.want)
		}
	}
}
