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
	"io/fs"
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

// Download writes the file only if the tarball matches its checksum. On a host with npm, that fetches it, since only npm
// knows the user's registries and logins.
func Download(ctx context.Context, release Release, file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if _, err := exec.LookPath("npm"); err == nil {
		return pack(ctx, release, file)
	}
	registry := strings.TrimSuffix(cmp.Or(os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY")), "/")
	if registry == "" {
		return errors.New("this host names no npm registry: install npm, or set npm_config_registry to a registry's URL")
	}
	if release.Integrity == "" {
		var listed struct {
			Versions map[string]struct{ Dist struct{ Integrity string } }
		}
		err := get(ctx, registry+"/"+strings.Replace(release.Name, "/", "%2f", 1), func(body io.Reader) error { return json.NewDecoder(body).Decode(&listed) })
		if release.Integrity = listed.Versions[release.Version].Dist.Integrity; err != nil || release.Integrity == "" {
			return cmp.Or(err, errors.New("the registry has no such version"))
		}
	}
	url := fmt.Sprintf("%s/%s/-/%s-%s.tgz", registry, release.Name, path.Base(release.Name), release.Version)
	return get(ctx, url, func(body io.Reader) error { return save(body, release.Integrity, file) })
}

// pack runs npm outside the current project, whose own .npmrc is not trusted. npm verifies the registry's checksum.
func pack(ctx context.Context, release Release, file string) error {
	dir, err := os.MkdirTemp(filepath.Dir(file), ".staged")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	npm := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--no-update-notifier", "--ignore-scripts",
		"--cache", filepath.Join(dir, "cache"), "--pack-destination", dir, "--", release.Name+"@"+release.Version)
	npm.Dir = "/"
	output, err := npm.CombinedOutput()
	packed, _ := fs.Glob(os.DirFS(dir), "*.tgz") // the pattern is valid
	if err != nil || len(packed) != 1 {
		return fmt.Errorf("npm pack failed: %.600s", bytes.TrimSpace(output))
	}
	tarball, err := os.Open(filepath.Join(dir, packed[0]))
	if err != nil {
		return err
	}
	defer tarball.Close()
	return save(tarball, release.Integrity, file)
}

func save(tarball io.Reader, integrity, file string) error {
	return durable.Replace(file, 0o644, func(staged *os.File) error {
		hash := sha512.New()
		if _, err := io.Copy(io.MultiWriter(staged, hash), tarball); err != nil {
			return err
		} else if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); integrity != "" && got != integrity {
			return fmt.Errorf("its checksum is %s, and not %s", got, integrity)
		}
		return nil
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
