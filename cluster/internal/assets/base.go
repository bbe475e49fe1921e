package assets

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/engine"
	"example.com/space/templates"
)

// The files in a template's folder.
const (
	ManifestFile = "manifest.json"
	RootfsFile   = "rootfs.ext4.zst"
	mirrorsFile  = "mirrors"
)

//go:embed recipes/image.sh
var imageScript string

// baseSpec describes the base template, with the packages of a stock template if name is one.
func baseSpec(name string) (RootSpec, engine.ImageConfig) {
	recipe := templates.Base()
	return RootSpec{Name: name, Packages: append(recipe.Packages, templates.StockPackages(name)...), Setup: recipe.Setup},
		engine.ImageConfig{Env: recipe.Env, User: recipe.User, Workdir: recipe.Workdir}
}

func baseKey() entry.Key { return templateKey(string(AssetBaseTemplate)) }

func templateKey(name string) entry.Key {
	spec, config := baseSpec(name)
	return spec.key(imageScript, fmt.Sprint(engine.WholeImageFormat, config.Env, config.User, config.Workdir))
}

// BaseTemplate returns the folder of the base template, with ManifestFile and RootfsFile.
func (c *Cache) BaseTemplate(ctx context.Context, progress Progress) (string, error) {
	return c.BaseWith(ctx, string(AssetBaseTemplate), progress)
}

// BaseWith is BaseTemplate with the packages of a stock template added.
func (c *Cache) BaseWith(ctx context.Context, name string, progress Progress) (string, error) {
	spec, config := baseSpec(name)
	recipe := c.inRoot(ctx, templateKey(name), progress, func(root *debian.Root, out string) error {
		if err := spec.apply(ctx, root, progress); err != nil {
			return err
		}
		progress.report("writing the disk image")
		if err := root.Run(ctx, "mke2fs", imageScript); err != nil {
			return err
		}
		main, security := root.ShippedMirrors()
		if err := os.WriteFile(filepath.Join(out, mirrorsFile), []byte(main+"\n"+security+"\n"), 0o644); err != nil {
			return err
		}
		progress.report("compressing the disk image")
		return packTemplate(ctx, out, config)
	})
	return c.ensure(ctx, "the "+name+" template", recipe, progress)
}

// HasBaseWith reports whether BaseWith has nothing to build. It needs no privileges.
func (c *Cache) HasBaseWith(name string) bool { return c.store.Has(templateKey(name)) }

// BaseMirrors returns the mirrors that apt is set to in the base template whose folder is dir, if they were recorded.
func BaseMirrors(dir string) (mirrors []engine.Mirror) {
	recorded, _ := os.ReadFile(filepath.Join(dir, mirrorsFile))
	uses := []engine.MirrorUse{engine.MirrorDebian, engine.MirrorDebianSecurity}
	for i, location := range strings.Fields(string(recorded)) {
		mirrors = append(mirrors, engine.Mirror{Use: uses[min(i, 1)], URL: location})
	}
	return mirrors
}

// packTemplate replaces the rootfs.ext4 in dir with its compressed form and a manifest.
func packTemplate(ctx context.Context, dir string, config engine.ImageConfig) error {
	image := filepath.Join(dir, "rootfs.ext4")
	rootfs, err := compressImage(ctx, image, filepath.Join(dir, RootfsFile))
	if err != nil {
		return err
	}
	manifest, err := json.MarshalIndent(engine.Manifest{
		FormatVersion: engine.WholeImageFormat,
		Architecture:  engine.Architecture,
		Rootfs:        rootfs,
		Config:        config,
	}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, ManifestFile), append(manifest, '\n'), 0o644), os.Remove(image))
}

func compressImage(ctx context.Context, src, dst string) (rootfs engine.Rootfs, err error) {
	image, err := os.Open(src)
	if err != nil {
		return rootfs, err
	}
	defer image.Close()
	// Closing the image is what interrupts the copy.
	defer context.AfterFunc(ctx, func() { _ = image.Close() })()
	out, err := os.Create(dst)
	if err != nil {
		return rootfs, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	hash := sha256.New()
	encoder, err := zstd.NewWriter(io.MultiWriter(out, hash))
	if err != nil {
		return rootfs, err
	}
	rootfs.ImageSize, err = encoder.ReadFrom(image)
	if err = errors.Join(ctx.Err(), err, encoder.Close()); err != nil {
		return rootfs, err
	}
	rootfs.Digest = engine.DigestFromSum(hash.Sum(nil))
	rootfs.Size, err = out.Seek(0, io.SeekCurrent)
	return rootfs, err
}
