package assets

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
)

// RootSpec describes a Debian 13 root. Its scripts are bash, run as root inside it.
type RootSpec struct {
	Name     string // lower-case letters, digits and hyphens
	Prepare  string // runs before the packages are installed; may be empty
	Packages []string
	Setup    string // runs after; may be empty
}

const tarScript = `tar --create --file "$OUT/root.tar" --directory "$ROOT" --numeric-owner --sort=name \
	--xattrs --xattrs-include=security.capability .`

var rootName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

// RootTar returns an uncompressed tar file of the root, which holds nothing of this host's identity or credentials.
func (c *Cache) RootTar(ctx context.Context, spec RootSpec, progress Progress) (string, error) {
	if !rootName.MatchString(spec.Name) {
		return "", fmt.Errorf("%q is not a valid name for a root filesystem: use lower-case letters, digits and hyphens", spec.Name)
	}
	recipe := c.inRoot(ctx, spec.tarKey(), progress, func(root *debian.Root, _ string) error {
		if err := spec.apply(ctx, root, progress); err != nil {
			return err
		}
		progress.report("writing the archive")
		return root.Run(ctx, "tar --create", tarScript)
	})
	dir, err := c.ensure(ctx, "the Debian root "+spec.Name, recipe, progress)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "root.tar"), nil
}

// HasRootTar reports whether RootTar has nothing to build. It needs no privileges.
func (c *Cache) HasRootTar(spec RootSpec) bool { return c.store.Has(spec.tarKey()) }

func (s RootSpec) tarKey() entry.Key { return s.key(tarScript) }

// key covers the root, and the steps that pack it.
func (s RootSpec) key(packing ...string) entry.Key {
	recipe := []string{debian.Recipe(), s.Prepare, strings.Join(s.Packages, " "), s.Setup}
	return entry.NewKey(s.Name, append(recipe, packing...)...)
}

func (s RootSpec) apply(ctx context.Context, root *debian.Root, progress Progress) error {
	if err := root.Run(ctx, "the preparation of "+s.Name, s.Prepare); err != nil {
		return err
	}
	if err := root.Install(ctx, s.Packages...); err != nil {
		return err
	}
	progress.report("setting up " + s.Name)
	if err := root.Run(ctx, "the setup of "+s.Name, s.Setup); err != nil {
		return err
	}
	return root.Seal(ctx)
}
