package firecracker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"time"

	"example.com/space/cluster/internal/assets/entry"
)

const (
	machine         = "x86_64"
	maxArchive      = 128 << 20
	downloadTimeout = 15 * time.Minute
)

// Release is a published archive of Firecracker.
type Release struct {
	Version Version
	URL     string
	SHA256  string
}

// Pinned returns the release that is downloaded when the host has none.
func Pinned() Release {
	version := Version{1, 18, 0}
	return Release{
		Version: version,
		URL: fmt.Sprintf("https://github.com/firecracker-microvm/firecracker/releases/download/v%[1]v/firecracker-v%[1]v-%[2]s.tgz",
			version, machine),
		SHA256: "1ac8eec866dd5eea14efecf6323e22b23eea24054545338a5b34bc5bca6623cd",
	}
}

// Download writes firecracker, jailer and version into the build's output. Nothing is unpacked before it is verified.
func (r Release) Download(ctx context.Context, build entry.Build, progress func(string)) error {
	progress("downloading Firecracker " + r.Version.String())
	archive, err := r.fetch(ctx)
	if err != nil {
		return fmt.Errorf("download %s: %w\nRun `space up` again, or unpack that archive yourself and set %s to its folder", r.URL,
			err, DirEnv)
	}
	if err := unpack(archive, build.Out); err != nil {
		return fmt.Errorf("unpack %s: %w", r.URL, err)
	}
	return writeVersion(build.Out, r.Version)
}

func (r Release) fetch(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server returned %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	archive, err := io.ReadAll(io.LimitReader(response.Body, maxArchive))
	if err != nil {
		return nil, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(archive)); sum != r.SHA256 {
		return nil, fmt.Errorf("its SHA-256 is %s, not the pinned %s, so it was discarded", sum, r.SHA256)
	}
	return archive, nil
}

func unpack(archive []byte, dir string) error {
	stream, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	files := tar.NewReader(stream)
	for missing := 2; missing > 0; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("the archive lacks firecracker or jailer")
		} else if err != nil {
			return err
		}
		if program := programName(path.Base(header.Name)); program != "" && header.Typeflag == tar.TypeReg {
			if err := entry.WriteFile(filepath.Join(dir, program), files, 0o755); err != nil {
				return err
			}
			missing--
		}
	}
	return nil
}
