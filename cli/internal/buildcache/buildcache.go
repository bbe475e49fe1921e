// Package buildcache keeps a build's exported cache in a folder or a registry.
package buildcache

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/registry"
	"example.com/space/engine"
)

// Opener opens a file of a cache.
type Opener func(engine.Blob) (io.ReadCloser, error)

// Store holds one cache. If it has none yet, Load returns fs.ErrNotExist.
type Store interface {
	fmt.Stringer
	Load(context.Context) (engine.BuildCache, Opener, error)
	// Save replaces the cache, and opens only the files that the store lacks. If it fails, the earlier cache is whole.
	Save(context.Context, engine.BuildCache, Opener) error
}

// Parse reads a value of --cache-from or --cache-to: Docker's type=local and type=registry, or a folder or an image alone.
func Parse(text string) (Store, error) {
	if !strings.Contains(text, "=") {
		return byForm(text)
	}
	// Every stage is always exported, and always compressed in one way.
	fields, err := flagvalue.Fields(text, "type", "src", "dest", "ref", "mode", "compression", "oci-mediatypes", "image-manifest")
	switch dir := fields["src"] + fields["dest"]; {
	case err != nil:
		return nil, err
	case fields["type"] == "local" && dir != "":
		return folder(dir), nil
	case fields["type"] == "registry" && fields["ref"] != "":
		return inRegistry(fields["ref"])
	default:
		return nil, fmt.Errorf("write a folder, an image, type=local,src=DIR, type=local,dest=DIR or type=registry,ref=IMAGE")
	}
}

// byForm takes a name for an image only if it has a tag or a registry, so that no folder's name leads to Docker Hub.
func byForm(text string) (Store, error) {
	host, _, nested := strings.Cut(text, "/")
	_, missing := os.Stat(text)
	switch isImage := strings.Contains(text, ":") || nested && strings.Contains(host, "."); {
	case text == "":
		return nil, fmt.Errorf("write a folder or an image")
	case isImage && missing != nil && host != "" && host[0] != '.':
		return inRegistry(text)
	default:
		return folder(text), nil
	}
}

func inRegistry(text string) (Store, error) {
	tag, err := registry.Open(text)
	return artifact{tag}, err
}

func filesOf(cache engine.BuildCache) []engine.Blob {
	return append([]engine.Blob{cache.Index}, cache.Layers...)
}
