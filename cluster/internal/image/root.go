package image

import (
	"archive/tar"
	_ "embed"
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"example.com/space/cluster/internal/assets"
)

//go:embed prepare.sh
var prepareScript string

func rootSpec() assets.RootSpec {
	return assets.RootSpec{
		Name:     "engine",
		Prepare:  prepareScript,
		Packages: []string{"btrfs-progs", "ca-certificates", "e2fsprogs", "postgresql-17"},
	}
}

// unusedPaths is what no component uses, and the private key that installing PostgreSQL generates. Each pattern covers all
// that is below it. The list of packages stays, for scanners.
var unusedPaths = []string{
	"dev/*", "etc/apt", "etc/ssl/private/*", "etc/ssl/certs/ssl-cert-snakeoil.pem",
	"usr/bin/apt*", "usr/bin/dpkg*", "usr/bin/perl*", "usr/bin/sqv", "usr/bin/openssl",
	"usr/bin/btrfs-*", "usr/bin/btrfstune", "usr/sbin/btrfs-*", "usr/sbin/btrfstune",
	"usr/lib/apt", "usr/lib/*/gconv", "usr/lib/*/perl*", "usr/lib/*/libperl*", "usr/lib/*/libapt*", "usr/lib/*/libdb-*",
	"usr/lib/postgresql/*/lib/bitcode", "usr/lib/postgresql/*/lib/llvmjit*", "usr/lib/postgresql/*/lib/pgxs",
	"usr/share/bash-completion", "usr/share/doc/*/*.gz", "usr/share/doc/*/examples", "usr/share/i18n", "usr/share/info",
	"usr/share/locale", "usr/share/man", "usr/share/perl*", "usr/share/postgresql/*/man",
	"var/cache/*", "var/lib/apt", "var/lib/dpkg/info", "var/lib/dpkg/*-old", "var/log/*",
}

func isUnused(name string) bool {
	for name = path.Clean(name); name != "." && name != "/"; name = path.Dir(name) {
		if slices.ContainsFunc(unusedPaths, func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }) {
			return true
		}
	}
	return false
}

// copyRoot copies Debian's root without its bulk, its times and its setuid bits.
func copyRoot(out *tar.Writer, rootTar string) error {
	file, err := os.Open(rootTar)
	if err != nil {
		return err
	}
	defer file.Close()
	in := tar.NewReader(file)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if isUnused(header.Name) || header.Typeflag == tar.TypeLink && isUnused(header.Linkname) {
			continue
		}
		if err := out.WriteHeader(&tar.Header{
			Typeflag: header.Typeflag, Name: header.Name, Linkname: header.Linkname, Size: header.Size,
			Mode: header.Mode &^ 0o6000, Uid: header.Uid, Gid: header.Gid,
		}); err != nil {
			return err
		}
		if _, err := io.CopyN(out, in, header.Size); err != nil {
			return err
		}
	}
}

// HasRoot reports whether Build has no Debian root to bootstrap for the image itself. It needs no privileges.
func HasRoot(cache *assets.Cache) bool { return cache.HasRootTar(rootSpec()) }
