package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// needles are the spellings of secrets that a reply must not show. Each becomes as many asterisks, so lengths hold.
type needles [][]byte

func (n needles) with(value, header string) needles {
	quoted, _ := json.Marshal(value) // a string always encodes
	_, basic := basicLogin(header)
	inJSON := string(quoted[1 : len(quoted)-1])
	for _, spelling := range []string{value, strings.TrimRight(basic, "="), url.QueryEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)} {
		if spelling != "" && !slices.ContainsFunc(n, func(known []byte) bool { return string(known) == spelling }) {
			n = append(n, []byte(spelling))
		}
	}
	return n
}

// mask searches text, and overwrites the same places in into.
func (n needles) mask(text, into []byte) {
	for _, needle := range n {
		for from := 0; ; from++ {
			at := bytes.Index(text[from:], needle)
			if at < 0 {
				break
			}
			from += at
			copy(into[from:], bytes.Repeat([]byte("*"), len(needle)))
		}
	}
}

func (n needles) scrubText(text string) string {
	masked := []byte(text)
	n.mask([]byte(text), masked)
	return string(masked)
}

func (n needles) scrubHeader(header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = n.scrubText(values[i])
		}
	}
}

// scrubError is for errors that quote a malformed reply.
func (n needles) scrubError(err error) error {
	if scrubbed := n.scrubText(err.Error()); scrubbed != err.Error() {
		return errors.New(scrubbed)
	}
	return err
}

func (n needles) scrubReply(reply *http.Response) error {
	if len(n) == 0 {
		return nil
	}
	n.scrubHeader(reply.Header)
	body := &scrubbedBody{ReadCloser: reply.Body, source: reply.Body, needles: n, atEnd: func() { n.scrubHeader(reply.Trailer) }}
	switch encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); {
	case encoding == "" || encoding == "identity" || reply.Body == http.NoBody || reply.Request.Method == http.MethodHead:
	case encoding == "gzip":
		unpacked, err := gzip.NewReader(reply.Body)
		if errors.Is(err, io.EOF) { // no body, as behind a 304
			break
		}
		if err != nil {
			return err
		}
		body.source, reply.ContentLength = unpacked, -1
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
	default:
		return fmt.Errorf("its reply is encoded as %.20q, which cannot be searched for the secret", encoding)
	}
	if upgraded, ok := reply.Body.(io.Writer); ok {
		reply.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, upgraded}
	} else {
		reply.Body = body
	}
	return nil
}

// scrubWriter covers the informational replies, which bypass scrubReply.
func (n needles) scrubWriter(w http.ResponseWriter) http.ResponseWriter {
	if len(n) == 0 {
		return w
	}
	return scrubbingWriter{ResponseWriter: w, needles: n}
}

type scrubbingWriter struct {
	http.ResponseWriter
	needles needles
}

func (w scrubbingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w scrubbingWriter) WriteHeader(status int) {
	w.needles.scrubHeader(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// shortestHeld is the shortest start of a secret that is held back until the rest is seen. Holding less would stall
// streams whose messages happen to end that way, so up to three of a secret's first bytes can get through.
const shortestHeld = 4

// scrubbedBody masks a stream without delaying it.
type scrubbedBody struct {
	io.ReadCloser
	source  io.Reader
	needles needles
	atEnd   func()

	// window is the bytes as they came, and masked the same as they go out. Those before sent have gone,
	// and those before ready may.
	window, masked []byte
	sent, ready    int
	err            error
}

func (b *scrubbedBody) Read(buffer []byte) (int, error) {
	for b.sent == b.ready && len(buffer) > 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill(buffer)
	}
	n := copy(buffer, b.masked[b.sent:b.ready])
	b.sent += n
	return n, nil
}

func (b *scrubbedBody) fill(scratch []byte) {
	done := min(b.sent, len(b.window)-b.needles.longestStart(b.window))
	n, err := b.source.Read(scratch)
	b.window = append(slices.Delete(b.window, 0, done), scratch[:n]...)
	b.masked = append(slices.Delete(b.masked, 0, done), scratch[:n]...)
	b.needles.mask(b.window, b.masked)
	b.sent -= done
	b.ready, b.err = len(b.window), err
	if held := b.needles.longestStart(b.window); !errors.Is(err, io.EOF) && held >= shortestHeld {
		b.ready = max(b.sent, len(b.window)-held)
	}
	if err != nil {
		b.atEnd()
	}
}

// longestStart is the length of the longest end of text that is the start of a needle, and not all of it.
func (n needles) longestStart(text []byte) (longest int) {
	for _, needle := range n {
		for size := min(len(needle)-1, len(text)); size > longest; size-- {
			if bytes.HasSuffix(text, needle[:size]) {
				longest = size
			}
		}
	}
	return longest
}
