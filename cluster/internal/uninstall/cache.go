// Package uninstall finds and deletes the files that space created in a cache folder. It leaves all other files alone,
// since SPACE_CACHE can name any folder.
package uninstall

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"example.com/space/cluster/internal/assets/entry"
)

var (
	hashedName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[a-z-]+-[0-9a-f]{16}$`)
	})
	knownEntry = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(kernel|qemu|firecracker|base|engine|image-(root|runtime|spaced))-[0-9a-f]{16}$`)
	})
	packageName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[0-9a-f]{32}\.tgz$`)
	})
	bundleName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[0-9a-f]{16}\.pem$`)
	})
)

// InCache returns the names of the entries that space created. An ordinary user may see fewer than root does.
func InCache(dir string) (own []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && isOwnFolder(dir, name) {
			own = append(own, name)
		}
	}
	// This file's name is common, so it counts as ours only if other entries do.
	if info, err := os.Lstat(filepath.Join(dir, "mirrors.json")); err == nil && info.Mode().IsRegular() && len(own) > 0 {
		own = append(own, info.Name())
	}
	return own
}

func isOwnFolder(dir, name string) bool {
	inside := list(filepath.Join(dir, name))
	switch name {
	case "private":
		locks := list(filepath.Join(dir, name, "locks"))
		return slices.Contains(inside, "work") && slices.ContainsFunc(locks, hashedName().MatchString)
	case "agents":
		return len(inside) > 0 && !slices.ContainsFunc(inside, func(file string) bool { return !packageName().MatchString(file) })
	case "trust":
		return len(inside) > 0 && !slices.ContainsFunc(inside, func(file string) bool { return !bundleName().MatchString(file) })
	default:
		// Each entry that was built here has left its lock.
		_, err := os.Lstat(filepath.Join(dir, "private", "locks", name))
		return knownEntry().MatchString(name) || hashedName().MatchString(name) && err == nil
	}
}

func list(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Others returns the names in a cache that are not space's.
func Others(dir string) []string {
	own := InCache(dir)
	return slices.DeleteFunc(list(dir), func(name string) bool { return slices.Contains(own, name) })
}

// ClearCache deletes what is space's, and then the folder if that was all. It needs root.
// Homes share a cache, so it first waits for their builds. It calls waiting, which may be nil, if there are any.
func ClearCache(ctx context.Context, dir string, waiting func()) error {
	store, own := entry.Store{Dir: dir}, InCache(dir)
	if len(own) == 0 {
		return nil
	}
	hasPrivate := slices.Contains(own, "private")
	if hasPrivate {
		unlock, err := store.Exclude(ctx, waiting)
		if errors.Is(err, fs.ErrNotExist) { // another uninstall came first
			return nil
		} else if err != nil {
			return err
		}
		defer unlock()
		own = slices.DeleteFunc(InCache(dir), func(name string) bool { return name == "private" })
	}
	var failures []error
	for _, name := range own {
		// Readers take no lock, and an entry that is half gone would pass for a finished one.
		path, aside := filepath.Join(dir, name), store.PrivatePath("work", name+".old")
		if hasPrivate && os.Rename(path, aside) == nil {
			path = aside
		}
		failures = append(failures, os.RemoveAll(path))
	}
	if hasPrivate { // The locks go last, since they identify the other entries if this is interrupted.
		failures = append(failures, os.RemoveAll(store.PrivatePath()))
	}
	_ = os.Remove(dir) // stays if it holds more, or is a mount point
	return errors.Join(failures...)
}
