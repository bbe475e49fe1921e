package gateway

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/space/engine/internal/worker/gateway/mask"
)

// maxSkippedBytes bounds how much of a compressed file is fetched again for a range in its middle. Beyond it the reply
// is the whole file, since a client that asks for every part would otherwise cost the square of the file's size.
const maxSkippedBytes = 64 << 20

// rangeHeaders are the headers that ask for a part of a file. Azure Storage prefers the first.
var rangeHeaders = []string{"X-Ms-Range", "Range"}

var (
	rangeSyntax        = regexp.MustCompile(`(?i)^bytes=\s*(\d{0,18})-(\d{0,18})$`)
	contentRangeSyntax = regexp.MustCompile(`(?i)^bytes (\d{1,18})-(\d{1,18})/(\d{1,18})$`)
)

// filePart is the bytes from first to last, both included, of a file of the given size.
type filePart struct{ first, last, size int64 }

func (p filePart) length() int64 { return p.last - p.first + 1 }

// number reads digits that a pattern has checked.
func number(digits string, ifEmpty int64) int64 {
	if value, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return value
	}
	return ifEmpty
}

// partAsked applies a Range header that matches rangeSyntax to a file. The part is empty if it lies outside.
func partAsked(header string, size int64) filePart {
	bounds := rangeSyntax.FindStringSubmatch(header)
	if bounds[1] == "" {
		return filePart{first: max(0, size-number(bounds[2], 0)), last: size - 1, size: size}
	}
	return filePart{first: number(bounds[1], 0), last: min(size-1, number(bounds[2], math.MaxInt64)), size: size}
}

func partSent(reply *http.Response) (part filePart, ok bool) {
	bounds := contentRangeSyntax.FindStringSubmatch(reply.Header.Get("Content-Range"))
	if bounds == nil || reply.StatusCode != http.StatusPartialContent || contentEncoding(reply) != "" {
		return filePart{}, false
	}
	return filePart{first: number(bounds[1], 0), last: number(bounds[2], 0), size: number(bounds[3], 0)}, true
}

// sendRanged keeps a guest from collecting a secret in ranges that are each too short to be recognized. It fetches a
// range with a margin on both sides, masks all of it, and returns only the range. Where that is not possible, it
// returns the whole file, as HTTP allows a server to do.
func (m *masking) sendRanged(request *http.Request) (*http.Response, error) {
	var name, asked string
	for _, header := range slices.Backward(rangeHeaders) {
		// APIs page their lists with other units.
		if value := strings.Join(request.Header.Values(header), ","); strings.Contains(strings.ToLower(value), "bytes") &&
			request.Method != http.MethodHead {
			name, asked = header, value
			request.Header.Del(header)
		}
	}
	if request.Method != http.MethodGet || request.ContentLength != 0 || !rangeSyntax.MatchString(asked) {
		return m.sendWhole(request)
	}
	send := func(value string) (*http.Response, error) {
		ranged := request.Clone(request.Context())
		ranged.Header.Set(name, value)
		return m.transport.RoundTrip(ranged)
	}

	// The file's first bytes say whether it is compressed, and their reply says how large it is.
	reply, err := send(fmt.Sprintf("bytes=0-%d", mask.MagicLength-1))
	if err != nil || reply.StatusCode != http.StatusPartialContent {
		return m.maskWhole(request, reply, err)
	}
	head, err := io.ReadAll(io.LimitReader(reply.Body, mask.MagicLength+1))
	reply.Body.Close()
	if err != nil {
		return nil, err
	}
	start, ok := partSent(reply)
	if !ok || start.first != 0 || int64(len(head)) < min(mask.MagicLength, start.size) {
		return m.sendWhole(request)
	}

	wanted, margin := partAsked(asked, start.size), int64(m.hidden.Reach())
	switch {
	case wanted.length() <= 0:
		reply, err = send(asked)
		return m.maskWhole(request, reply, err)
	case !mask.IsCompressed(head):
		reply, err = send(fmt.Sprintf("bytes=%d-%d", max(0, wanted.first-margin), min(wanted.size-1, wanted.last+margin)))
	case wanted.first <= maxSkippedBytes || wanted.last == wanted.size-1:
		margin = wanted.size
		reply, err = send("bytes=0-")
	default:
		return m.sendWhole(request)
	}
	if err != nil || reply.StatusCode != http.StatusPartialContent {
		return m.maskWhole(request, reply, err)
	}
	return m.maskPart(request, reply, wanted, margin)
}

func (m *masking) sendWhole(request *http.Request) (*http.Response, error) {
	reply, err := m.transport.RoundTrip(request)
	return m.maskWhole(request, reply, err)
}

// maskWhole masks the result of a round trip. It refuses partial content that was requested by other means than a Range
// header.
func (m *masking) maskWhole(request *http.Request, reply *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	description := strings.ToLower(reply.Header.Get("Content-Range") + reply.Header.Get("Content-Type"))
	isPart := reply.StatusCode == http.StatusPartialContent &&
		(strings.HasPrefix(description, "bytes") || strings.HasPrefix(description, "multipart/"))
	if part, ok := partSent(reply); isPart && request.Method != http.MethodHead && (!ok || part.length() != part.size) {
		reply.Body.Close()
		return nil, mask.Unsafef("the reply is a part of a file, which can be searched for secrets only if a Range header asks for it")
	}
	return m.maskReply(request.Context(), reply)
}

// maskPart masks a reply that has the wanted part and a margin on either side, and cuts the margins off.
func (m *masking) maskPart(request *http.Request, reply *http.Response, wanted filePart, margin int64) (*http.Response, error) {
	sent, ok := partSent(reply)
	if sent.last < sent.size-1 { // a server may send less than it was asked for, and so may the gateway
		wanted.last = min(wanted.last, sent.last-margin)
	}
	if !ok || sent.size != wanted.size || sent.first > max(0, wanted.first-margin) || wanted.length() <= 0 {
		reply.Body.Close()
		return m.sendWhole(request)
	}
	masked, err := m.maskReply(request.Context(), reply)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, masked.Body, wanted.first-sent.first); err != nil {
		masked.Body.Close()
		return nil, fmt.Errorf("read up to the range: %s", err) //nolint:errorlint // a refusal has been logged
	}
	masked.Body = partBody{Reader: io.LimitReader(masked.Body, wanted.length()), Closer: masked.Body}
	masked.ContentLength = wanted.length()
	masked.Header.Set("Content-Length", strconv.FormatInt(wanted.length(), 10))
	masked.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", wanted.first, wanted.last, wanted.size))
	if wanted != sent { // these are about the bytes that the server sent
		for _, name := range []string{"Content-Md5", "Content-Digest", "X-Ms-Content-Crc64"} {
			masked.Header.Del(name)
		}
	}
	return masked, nil
}

type partBody struct {
	io.Reader
	io.Closer
}
