package agent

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

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

const maxPackageBytes = 2 << 30

// Cache is the folder of downloaded packages.
type Cache string

func (c Cache) path(p Package) string {
	return filepath.Join(string(c), fmt.Sprintf("%.32s.tgz", engine.DigestOf([]byte(p.Name+"@"+p.Version+p.Integrity)).Hex()))
}

// Download fetches the agent's packages that the cache lacks, and calls starting before each.
func (c Cache) Download(ctx context.Context, d *Definition, starting func(Package)) error {
	for _, p := range d.Packages {
		if _, err := os.Stat(c.path(p)); err == nil {
			continue
		}
		starting(p)
		if err := c.download(ctx, npmRegistry(ctx), p); err != nil {
			return fmt.Errorf("cannot download %s@%s: %w", p.Name, p.Version, err)
		}
	}
	return nil
}

// npmRegistry asks npm outside the project, whose own .npmrc is not trusted.
func npmRegistry(ctx context.Context) string {
	npm := exec.CommandContext(ctx, "npm", "config", "get", "registry")
	npm.Dir = "/"
	configured, _ := npm.Output() // most hosts have no npm
	return strings.TrimSuffix(cmp.Or(os.Getenv("npm_config_registry"), string(bytes.TrimSpace(configured)), "https://registry.npmjs.org"), "/")
}

func (c Cache) download(ctx context.Context, registry string, p Package) error {
	integrity := p.Integrity
	if integrity == "" {
		var listed struct {
			Versions map[string]struct{ Dist struct{ Integrity string } }
		}
		err := get(ctx, registry+"/"+strings.Replace(p.Name, "/", "%2f", 1), func(body io.Reader) error { return json.NewDecoder(body).Decode(&listed) })
		if integrity = listed.Versions[p.Version].Dist.Integrity; err != nil || integrity == "" {
			return cmp.Or(err, errors.New("the registry has no such version"))
		}
	}
	return c.save(ctx, fmt.Sprintf("%s/%s/-/%s-%s.tgz", registry, p.Name, path.Base(p.Name), p.Version), p, integrity)
}

func (c Cache) save(ctx context.Context, url string, p Package, integrity string) error {
	if err := os.MkdirAll(string(c), 0o755); err != nil {
		return err
	}
	return get(ctx, url, func(body io.Reader) error {
		return durable.Replace(c.path(p), 0o644, func(file *os.File) error {
			hash := sha512.New()
			if _, err := io.Copy(io.MultiWriter(file, hash), body); err != nil {
				return err
			} else if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != integrity {
				return fmt.Errorf("its checksum is %s, and not %s", got, integrity)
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
