package steps

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
)

// stallTimeout is how long a download may go without receiving a byte.
const stallTimeout = 2 * time.Minute

// download is a fetched file, alone in a folder.
type download struct {
	files  fs.FS
	digest engine.Digest
}

// downloadAll adds those of a step's URLs that have a checksum, or those that have none, and returns their digests.
func (b *build) downloadAll(
	ctx context.Context, step dockerfile.Step, withChecksum bool, into map[*dockerfile.Download]download, report *reporter,
) (digests []engine.Digest, err error) {
	for _, part := range step.Copies {
		if wanted := part.Download; wanted != nil && (wanted.Checksum != "") == withChecksum {
			if into[wanted], err = b.fetch(ctx, *wanted, report); err != nil {
				return nil, fmt.Errorf("download %s: %w", wanted.Name, err)
			}
			digests = append(digests, into[wanted].digest)
		}
	}
	return digests, nil
}

func (b *build) fetch(ctx context.Context, wanted dockerfile.Download, report *reporter) (download, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() {
		cancel(engine.Errorf(engine.CodeFailedPrecondition, "the server sent nothing for %v: try again", stallTimeout))
	})
	defer stall.Stop()
	response, err := b.Fetch(ctx, wanted.URL)
	if err != nil {
		return download{}, err
	}
	defer response.Body.Close()
	limit := int64(b.Size.DiskMiB) << 20
	tooLarge := engine.Errorf(engine.CodeFailedPrecondition,
		"it is larger than the build's disk of %d MiB: give a larger one with --disk", b.Size.DiskMiB)
	if response.StatusCode/100 != 2 {
		return download{}, engine.Errorf(engine.CodeFailedPrecondition, "the server answered %d %s: check the URL",
			response.StatusCode, http.StatusText(response.StatusCode))
	}
	if response.ContentLength > limit {
		return download{}, tooLarge
	}

	dir := b.cache.scratchPath()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return download{}, err
	}
	file, err := os.OpenFile(filepath.Join(dir, wanted.Name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return download{}, err
	}
	defer file.Close()
	sum, progress := sha256.New(), engine.Transfer{Name: wanted.Name, Total: max(response.ContentLength, 0)}
	counter := counter(func(more int) {
		stall.Reset(stallTimeout)
		progress.Bytes += int64(more)
		report.transfer(progress)
	})
	size, err := io.Copy(io.MultiWriter(file, sum, counter), io.LimitReader(response.Body, limit+1))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return download{}, engine.Errorf(engine.CodeFailedPrecondition, "it was cut off after %d bytes: try again", size)
	} else if err != nil {
		return download{}, err
	}
	if size > limit {
		return download{}, tooLarge
	}
	if progress.Total == 0 {
		report.transfer(engine.Transfer{Name: wanted.Name, Bytes: size, Total: size})
	}
	if err := verify(io.NewSectionReader(file, 0, size), digest.Digest(wanted.Checksum)); err != nil {
		return download{}, err
	}
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // the zero time changes nothing
	return download{files: os.DirFS(dir), digest: engine.DigestFromSum(sum.Sum(nil))}, os.Chtimes(file.Name(), modified, modified)
}

func verify(content io.Reader, checksum digest.Digest) error {
	if checksum == "" {
		return nil
	}
	actual, err := checksum.Algorithm().FromReader(content)
	if err == nil && actual != checksum {
		return engine.Errorf(engine.CodeFailedPrecondition,
			"its checksum is %s, and --checksum says %s: check the URL and the checksum", actual, checksum)
	}
	return err
}

// counter is an io.Writer that reports the size of each write.
type counter func(bytes int)

func (c counter) Write(data []byte) (int, error) {
	c(len(data))
	return len(data), nil
}
