package builds

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
)

const (
	uploadsPath = "/templates/uploads/"
	// uploadWindow is how long an upload's URL can be used to begin one.
	uploadWindow = time.Hour
	// An archive is kept in parts, since the blob store needs a size that a chunked upload does not tell.
	partBytes = 16 << 20
	// partStem leads the number in a part's name. Parts without it are from before the store was encrypted, and may be plaintext.
	partStem = "part-"
)

// uploadStash has the archives of COPY steps by their hash, which is the client's. An item's value is the stem of
// its parts' names, followed by their count.
var uploadStash = store.StashKind{Kind: "upload", MaxItems: 5000, MaxBytes: 20 << 30}

var filesHash = regexp.MustCompile(`^[0-9a-zA-Z_-]+$`)

type uploadOffer struct {
	Present bool   `json:"present"`
	URL     string `json:"url"`
}

// offerUpload gives a URL even for an archive that is present, which a client may want to replace.
func (s server) offerUpload(c *edge.Call) error {
	hash := c.R.PathValue("hash")
	if len(hash) > 128 || !filesHash.MatchString(hash) {
		return invalid("%.200q is not a hash of files: it has at most 128 letters and digits", hash)
	}
	var offer uploadOffer
	item, err := s.Stash.Stashed(c, c.Org, uploadStash, hash)
	if err == nil {
		offer.Present, err = s.Stash.Restash(c, c.Org, uploadStash, item, item.Value)
	}
	if err != nil && !isMissing(err) {
		return err
	}
	expires := strconv.FormatInt(time.Now().Add(uploadWindow).Unix(), 10)
	query := url.Values{"expires": {expires}, "token": {s.Grant(edge.ForUpload, uploadSubject(hash, expires), c.Token)}}
	address := url.URL{Scheme: "http", Host: c.R.Host, Path: uploadsPath + hash, RawQuery: query.Encode()}
	if c.R.TLS != nil || c.R.Header.Get("X-Forwarded-Proto") == "https" {
		address.Scheme = "https"
	}
	offer.URL = address.String()
	return c.Reply(http.StatusCreated, offer)
}

func uploadSubject(hash, expires string) edge.ShortID {
	sum := sha256.Sum256([]byte(strconv.Quote(hash) + expires))
	return edge.ShortID(hex.EncodeToString(sum[:16]))
}

func (s server) receiveUpload(w http.ResponseWriter, r *http.Request) error {
	ctx, hash, expires := r.Context(), r.PathValue("hash"), r.URL.Query().Get("expires")
	subject, caller, err := s.Redeem(ctx, edge.ForUpload, r.URL.Query().Get("token"))
	if err != nil {
		return err
	}
	if end, _ := strconv.ParseInt(expires, 10, 64); subject != uploadSubject(hash, expires) || time.Now().Unix() > end {
		return engine.Errorf(engine.CodeUnauthorized, "the upload's URL has expired, or was changed: build again")
	}
	if r.ContentLength > engine.MaxContextBytes {
		return errTooLarge()
	}
	return s.Stash.StashBlobs(ctx, caller.Org, uploadStash, hash, func(prefix blob.Prefix) (string, int64, error) {
		return putParts(ctx, s.Blobs, prefix, r.Body)
	})
}

func errTooLarge() error {
	return edge.Errorf(http.StatusRequestEntityTooLarge,
		"the files are over the limit of %d GiB: list what the build does not need in .dockerignore",
		engine.MaxContextBytes>>30)
}

func putParts(ctx context.Context, blobs blob.Store, prefix blob.Prefix, content io.Reader) (value string, size int64, err error) {
	var part bytes.Buffer
	for number := 0; ; number++ {
		part.Reset()
		n, err := part.ReadFrom(io.LimitReader(content, partBytes))
		switch size += n; {
		case err != nil:
			return "", 0, invalid("the upload was cut short: %s", err)
		case size > engine.MaxContextBytes:
			return "", 0, errTooLarge()
		case n == 0:
			return partStem + strconv.Itoa(number), size, nil
		}
		if err := blobs.Put(ctx, prefix.Key(partStem+strconv.Itoa(number)), &part, n); err != nil {
			return "", 0, err
		}
	}
}

// openUpload returns the bytes that were uploaded under a hash.
func (s server) openUpload(c *edge.Call, hash string) (io.ReadCloser, error) {
	item, err := s.Stash.Stashed(c, c.Org, uploadStash, hash)
	if isMissing(err) {
		return nil, invalid("its files have not been uploaded, or were pruned since: build again")
	}
	if err != nil {
		return nil, err
	}
	stem := strings.TrimRight(item.Value, "0123456789")
	count, err := strconv.Atoi(item.Value[len(stem):])
	if err != nil {
		return nil, err
	}
	return piped(func(w io.Writer) error {
		for number := range count {
			part, err := s.Blobs.Get(c, item.Blobs().Key(stem+strconv.Itoa(number)))
			if err != nil {
				return err
			}
			_, err = io.Copy(w, part)
			if err = errors.Join(err, part.Close()); err != nil {
				return err
			}
		}
		return nil
	}), nil
}

// piped yields what write writes. Closing it makes further writes fail.
func piped(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}
