package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/entry"
)

// Options says what goes into the image.
type Options struct {
	Spaced, GuestAgent string // the programs' paths
	Kernel             string // the path of a guest kernel to use instead of Debian's
	QEMU, Firecracker  bool   // at least one
}

func (o Options) runtimes() (runtimes []assets.RuntimeOptions) {
	if o.QEMU {
		runtimes = append(runtimes, assets.RuntimeOptions{GuestAgent: o.GuestAgent, Kernel: o.Kernel})
	}
	if o.Firecracker {
		runtimes = append(runtimes, assets.RuntimeOptions{GuestAgent: o.GuestAgent, Kernel: o.Kernel, Firecracker: true})
	}
	return runtimes
}

// layout changes with the way that layers are written.
const layout = "1"

// recipe makes one layer. Its stamp changes whenever its content would.
type recipe struct {
	name, stamp string
	fill        func(ctx context.Context, out *tar.Writer, scratch string) error
}

func (r recipe) family() string { return "image-" + r.name }
func (r recipe) key() entry.Key { return entry.NewKey(r.family(), layout, r.stamp) }

// recipes returns the layers, those that change least first. It fails if the cache lacks an asset.
func recipes(cache *assets.Cache, options Options) ([]recipe, error) {
	if len(options.runtimes()) == 0 {
		return nil, errors.New("no VMM was selected")
	}
	rootStamp, err := cache.RootStamp(rootSpec())
	if err != nil {
		return nil, err
	}
	runtimeStamp := ""
	for _, runtime := range options.runtimes() {
		stamp, err := cache.RuntimeStamp(runtime)
		if err != nil {
			return nil, err
		}
		runtimeStamp += stamp
	}
	spacedStamp, err := entry.HashFile(options.Spaced)
	if err != nil {
		return nil, err
	}
	return []recipe{
		{"root", rootStamp + strings.Join(unusedPaths, " "), func(ctx context.Context, out *tar.Writer, _ string) error {
			rootTar, err := cache.RootTar(ctx, rootSpec(), nil)
			if err != nil {
				return err
			}
			return copyRoot(out, rootTar)
		}},
		{"runtime", runtimeStamp, func(ctx context.Context, out *tar.Writer, scratch string) error {
			return addRuntime(ctx, out, cache, options, scratch)
		}},
		{"spaced", spacedStamp, func(_ context.Context, out *tar.Writer, _ string) error {
			return addFile(out, options.Spaced, "usr/local/bin/spaced")
		}},
	}, nil
}

// addRuntime installs a runtime for each VMM, since one holds only one, and moves the second VMM into the first.
func addRuntime(ctx context.Context, out *tar.Writer, cache *assets.Cache, options Options, scratch string) error {
	dirs := []string{filepath.Join(scratch, "first"), filepath.Join(scratch, "second")}
	for i, runtime := range options.runtimes() {
		if _, err := cache.InstallRuntime(ctx, dirs[i], runtime, nil); err != nil {
			return err
		}
	}
	if options.QEMU && options.Firecracker {
		vmm := string(assets.AssetFirecracker)
		if err := os.Rename(filepath.Join(dirs[1], vmm), filepath.Join(dirs[0], vmm)); err != nil {
			return err
		}
	}
	return errors.Join(addFolder(out, "opt/space"), addTree(out, dirs[0], "opt/space/runtime"))
}

// Build returns the image, and makes what the cache lacks of it. That needs root.
func Build(ctx context.Context, cache *assets.Cache, options Options, progress assets.Progress) (Image, error) {
	if progress == nil {
		progress = func(string) {}
	}
	if err := fetchAssets(ctx, cache, options, progress); err != nil {
		return Image{}, err
	}
	layers, err := recipes(cache, options)
	if err != nil {
		return Image{}, fmt.Errorf("assemble the engine's image: %w", err)
	}
	for _, layer := range layers {
		_, err := cache.Store().Ensure(ctx, entry.Recipe{Key: layer.key(), Make: func(build entry.Build) error {
			progress("packing the " + layer.name + " layer")
			dropOldLayers(cache.Store(), layer.family())
			return writeLayer(build.Out, func(out *tar.Writer) error { return layer.fill(ctx, out, build.Scratch) })
		}})
		if err != nil {
			return Image{}, fmt.Errorf("assemble the engine's image: %w", err)
		}
	}
	return open(cache.Store(), layers)
}

func fetchAssets(ctx context.Context, cache *assets.Cache, options Options, progress assets.Progress) error {
	wanted := []func(context.Context, assets.Progress) (string, error){cache.Kernel}
	if options.Firecracker {
		wanted = append(wanted, cache.Firecracker)
	}
	if options.QEMU {
		wanted = append(wanted, cache.QEMU)
	}
	for _, fetch := range wanted {
		if _, err := fetch(ctx, progress); err != nil {
			return err
		}
	}
	_, err := cache.RootTar(ctx, rootSpec(), progress)
	return err
}

// Open returns the image if Build has nothing to make. It needs no privileges.
func Open(cache *assets.Cache, options Options) (Image, error) {
	layers, err := recipes(cache, options)
	if err != nil {
		return Image{}, fmt.Errorf("find the engine's image: %w", err)
	}
	return open(cache.Store(), layers)
}

// Current returns the image's tag, if it is built. It needs no privileges.
func Current(cache *assets.Cache, options Options) (tag string, built bool) {
	image, err := Open(cache, options)
	return image.Tag, err == nil
}

// olderLayersKept keeps recent layers, which another home, with another build or VMM, may be loading right now.
const olderLayersKept = 2

// dropOldLayers leaves what it cannot remove to the next build.
func dropOldLayers(store entry.Store, family string) {
	files, _ := os.ReadDir(store.Dir)
	made := map[string]time.Time{}
	var names []string
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasPrefix(file.Name(), family+"-") {
			names, made[file.Name()] = append(names, file.Name()), info.ModTime()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return made[b].Compare(made[a]) })
	for _, name := range names[min(olderLayersKept, len(names)):] {
		// An entry must be complete or absent, so it is first renamed into the work folder, which later builds clean.
		aside := store.PrivatePath("work", name+".old")
		if os.Rename(store.Path(entry.Key(name)), aside) == nil {
			_ = os.RemoveAll(aside)
		}
	}
}
