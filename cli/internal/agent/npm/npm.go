// Package npm downloads a package's tarball from an npm registry.
package npm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"example.com/space/engine/lib/durable"
)

const maxPackageBytes = 2 << 30

// Release is one version of a package. If Integrity is empty, the registry's checksum is used.
type Release struct{ Name, Version, Integrity string }

// Registry returns the user's. It asks npm outside the current project, whose own .npmrc is not trusted.
func Registry(ctx context.Context) string {
	npm := exec.CommandContext(ctx, "npm", "config", "get", "registry")
	npm.Dir = "/"
	configured, _ := npm.Output() // most hosts have no npm
	return strings.TrimSuffix(cmp.Or(os.Getenv("npm_config_registry"), string(bytes.TrimSpace(configured)), "https://registry.npmjs.org"), "/")
}

// Download writes the file only if the tarball matches its checksum.
func Download(ctx context.Context, registry string, release Release, file string) error {
	if release.Integrity == "" {
		var listed struct {
			Versions map[string]struct{ Dist struct{ Integrity string } }
		}
		err := get(ctx, registry+"/"+strings.Replace(release.Name, "/", "%2f", 1), func(body io.Reader) error { return json.NewDecoder(body).Decode(&listed) })
		if release.Integrity = listed.Versions[release.Version].Dist.Integrity; err != nil || release.Integrity == "" {
			return cmp.Or(err, errors.New("the registry has no such version"))
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return get(ctx, fmt.Sprintf("%s/%s/-/%s-%s.tgz", registry, release.Name, path.Base(release.Name), release.Version), func(body io.Reader) error {
		return durable.Replace(file, 0o644, func(staged *os.File) error {
			hash := sha512.New()
			if _, err := io.Copy(io.MultiWriter(staged, hash), body); err != nil {
				return err
			} else if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != release.Integrity {
				return fmt.Errorf("its checksum is %s, and not %s", got, release.Integrity)
			}
			return nil
		})
	})
}

func get(ctx context.Context, url string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/vnd.npm.install-v1+json, */*")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, reply.Status)
	}
	return read(io.LimitReader(reply.Body, maxPackageBytes))
}
