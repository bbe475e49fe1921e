package project

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
	"example.com/space/engine/lib/registries"
)

// Grant is something from outside a project that its sandbox would get, as it is shown to the user.
type Grant string

// Grants lists what needs the user's approval.
func (p *Project) Grants(dockerfile string) (grants []Grant) {
	add := func(kind, what string) { grants = append(grants, Grant(fmt.Sprintf("%s %q", kind, what))) }
	for _, name := range p.Secrets {
		add("the secret", name)
	}
	for _, name := range p.HostEnv {
		add("your variable", name)
	}
	for _, rule := range p.Allow {
		if rule.Private || rule.IP != "" || rule.CIDR != "" || strings.HasSuffix(strings.ToLower(strings.TrimSuffix(rule.Domain, ".")), engine.HostName) {
			add("the address", rule.String())
		}
	}
	var paths, images, unknown []string
	if p.Build != nil {
		images, unknown = imagesIn(dockerfile, p.Build.Args)
		paths, images = append(paths, p.Build.Dockerfile, p.Build.Context), append(images, p.Build.Image)
	}
	for _, name := range unknown {
		add("an image from any registry, named by", name)
	}
	for _, feature := range p.Features {
		paths, images = append(paths, feature.Dir), append(images, feature.Ref)
	}
	for _, path := range paths {
		if inside, err := filepath.Rel(p.Dir, path); path != "" && (err != nil || !filepath.IsLocal(inside)) {
			add("the path", path)
		}
	}
	for _, image := range images {
		if host := privateRegistry(image); host != "" {
			add("the registry", host)
		}
	}
	slices.Sort(grants)
	return slices.Compact(grants)
}

// privateRegistry returns the registry of an image if that is an address, or has a port or a local name.
func privateRegistry(image string) string {
	ref, err := registries.ParseReference(image)
	if err != nil {
		return ""
	}
	host := ref.Context().RegistryStr()
	isLocal := func(suffix string) bool { return strings.HasSuffix(strings.ToLower(host), suffix) }
	if strings.Contains(host, ":") || net.ParseIP(host) != nil || slices.ContainsFunc([]string{"localhost", ".local", ".internal", ".lan"}, isLocal) {
		return host
	}
	return ""
}

// Approvals is the folder that has what the user has approved for each project.
type Approvals string

const approvalFormat = 1

type approval struct {
	Dir    string  `json:"dir"`
	Grants []Grant `json:"grants"`
}

func (a Approvals) path(p *Project) string {
	return filepath.Join(string(a), fmt.Sprintf("%x.json", sha256.Sum256([]byte(p.Dir))))
}

// Require calls ask unless the user has approved these grants before, and then remembers exactly these.
func (a Approvals) Require(p *Project, grants []Grant, ask func(isNew func(Grant) bool) error) error {
	approved, err := durable.ReadRecord[approval](a.path(p), approvalFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if slices.Equal(grants, approved.Grants) {
		return nil
	}
	isNew := func(grant Grant) bool { return !slices.Contains(approved.Grants, grant) }
	if slices.ContainsFunc(grants, isNew) {
		if err := ask(isNew); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(string(a), 0o700); err != nil {
		return err
	}
	return durable.WriteRecord(a.path(p), approvalFormat, approval{Dir: p.Dir, Grants: grants})
}
