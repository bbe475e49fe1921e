package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// headBytes is read before the reply begins. That is the whole of most files, also in /proc, where sizes are untrue.
const headBytes = 32 << 10

func download(t transfer) error {
	if t.path == "" {
		return invalid("the query has no path: name the file to download")
	}
	// No validator is sent, so none can match.
	if asked := singleRange.FindStringSubmatch(t.r.Header.Get("Range")); asked != nil && asked[1]+asked[2] != "" &&
		t.r.Header.Get("If-Range") == "" {
		return downloadRange(t, asked[1], asked[2])
	}
	file, content, err := t.agent.ReadFrom(t.r.Context(), targetOf(t.path, t.user), 0)
	if err != nil {
		return err
	}
	defer content.Close()
	body := bufio.NewReaderSize(content, headBytes)
	head, err := body.Peek(headBytes)
	if errors.Is(err, io.EOF) {
		file.Size = int64(len(head))
	} else if err != nil {
		return err
	}
	describe(t.w.Header(), file)
	const worthCompressing = 1 << 10
	switch {
	case len(head) >= worthCompressing && acceptsGzip(t.r) && strings.HasPrefix(http.DetectContentType(head), "text/"):
		t.w.Header().Set("Content-Encoding", "gzip")
		t.send(http.StatusOK, func() error { return compress(t.w, body) })
	case file.Size < int64(len(head)):
		t.send(http.StatusOK, func() error { _, err := body.WriteTo(t.w); return err })
	default:
		t.sendExactly(http.StatusOK, body, file.Size)
	}
	return nil
}

// singleRange is the kind that is served. HTTP lets a server answer any other with the whole file.
var singleRange = regexp.MustCompile(`^bytes=(\d{0,18})-(\d{0,18})$`)

func downloadRange(t transfer, first, last string) error {
	target := targetOf(t.path, t.user)
	start, _ := strconv.ParseInt(first, 10, 64)
	end, _ := strconv.ParseInt(last, 10, 64)
	if first == "" {
		file, err := t.agent.Stat(t.r.Context(), target, true)
		if err != nil {
			return err
		}
		start, last = max(file.Size-end, 0), ""
	}
	const beyondAnyDisk = 1 << 43 // ext4 refuses to seek much further
	file, content, err := t.agent.ReadFrom(t.r.Context(), target, min(start, beyondAnyDisk))
	if err != nil {
		return err
	}
	defer content.Close()
	if last == "" || end >= file.Size {
		end = file.Size - 1
	}
	if start > end || start > beyondAnyDisk {
		t.w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", file.Size))
		return edge.Errorf(http.StatusRequestedRangeNotSatisfiable, "the range holds none of the file's %d bytes", file.Size)
	}
	describe(t.w.Header(), file)
	t.w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end, file.Size))
	t.sendExactly(http.StatusPartialContent, content, end-start+1)
	return nil
}

// describe serves what a guest wrote as bytes that no browser will show or run on the listener's origin.
func describe(header http.Header, file engine.FileInfo) {
	header.Set("Content-Type", bytesType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("Accept-Ranges", "bytes")
}

func (t transfer) sendExactly(status int, content io.Reader, size int64) {
	t.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	t.send(status, func() error { _, err := io.CopyN(t.w, content, size); return err })
}

func (t transfer) send(status int, writeBody func() error) {
	t.w.WriteHeader(status)
	if t.r.Method != http.MethodHead && writeBody() != nil {
		// A body that ended properly would pass for the whole file.
		_ = http.NewResponseController(t.w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func compress(w io.Writer, content io.Reader) error {
	packer, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if _, err := io.Copy(packer, content); err != nil {
		return err
	}
	return packer.Close()
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, params, _ := mime.ParseMediaType(offer); coding == "gzip" {
			weight, err := strconv.ParseFloat(params["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}
