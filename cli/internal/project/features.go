package project

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/space/cli/internal/registry"
)

const (
	featureFile     = "devcontainer-feature.json"
	maxFeatures     = 64
	maxFeatureBytes = 64 << 20
)

var renamedFeatures = map[string]string{"golang": "go:1", "common": "common-utils:2"}

// Feature is a dev container feature, in a registry or in a local folder.
type Feature struct {
	Ref, Dir string
	Options  map[string]scalar
}

// id has no version.
func (f Feature) id() string {
	return strings.ToLower(regexp.MustCompile(`:[^/]*$`).ReplaceAllString(f.Ref, "")) + f.Dir
}

func (f Feature) isMetBy(other Feature) bool {
	return f.id() == other.id() && (len(f.Options) == 0 || maps.Equal(f.Options, other.Options))
}

// readFeatures puts those that order names first.
func (p *Project) readFeatures(listed map[string]json.RawMessage, order []string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		feature := Feature{Ref: name}
		var version scalar
		if json.Unmarshal(listed[name], &feature.Options) != nil && json.Unmarshal(listed[name], &version) == nil && version != "true" {
			feature.Options = map[string]scalar{"version": version}
		}
		switch {
		case version == "false":
			continue
		case strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../"):
			feature.Ref = ""
			if feature.Dir, err = p.resolve(name); err != nil {
				return fmt.Errorf("the feature %s: %w", name, err)
			}
		case strings.Contains(name, "://") || strings.Contains(name, "@"):
			p.Unsupported = append(p.Unsupported, "the feature "+name+", which is a URL or a digest")
			continue
		case !strings.Contains(name, "/"): // a name from before features had registries
			feature.Ref = "ghcr.io/devcontainers/features/" + cmp.Or(renamedFeatures[name], name+":1")
		}
		p.Features = append(p.Features, feature)
	}
	rank := func(f Feature) uint {
		return uint(slices.IndexFunc(order, func(name string) bool { return Feature{Ref: name}.id() == f.id() })) // last if there is none
	}
	slices.SortStableFunc(p.Features, func(a, b Feature) int { return cmp.Compare(rank(a), rank(b)) })
	return nil
}

type featureMetadata struct {
	Container
	Declared map[string]struct {
		Default scalar `json:"default"`
	} `json:"options"`
	InstallsAfter []string                     `json:"installsAfter"`
	DependsOn     map[string]map[string]scalar `json:"dependsOn"`
}

// loadedFeature is ready to install. One from a registry is the file archive in the build's context.
type loadedFeature struct {
	Feature
	featureMetadata
	archive string
}

// loadFeatures returns the project's features and those that they depend on, in the order of installation.
func (p *Project) loadFeatures(ctx context.Context, contextDir string) (ordered []loadedFeature, err error) {
	var waiting []loadedFeature
	for wanted, i := slices.Clone(p.Features), 0; i < len(wanted); i++ {
		feature := loadedFeature{Feature: wanted[i], archive: fmt.Sprint(i, ".tar")}
		if i >= maxFeatures {
			return nil, fmt.Errorf("there are over %d features", maxFeatures)
		} else if err := p.load(ctx, &feature, contextDir); err != nil {
			return nil, fmt.Errorf("cannot load the feature %s: %w", feature.Ref+feature.Dir, err)
		}
		for _, ref := range slices.Sorted(maps.Keys(feature.DependsOn)) {
			needed := Feature{Ref: ref, Options: feature.DependsOn[ref]}
			if host := privateRegistry(ref); host != "" && host != privateRegistry(feature.Ref) {
				return nil, fmt.Errorf("the feature %s depends on one in the private registry %s", feature.Ref+feature.Dir, host)
			} else if !slices.ContainsFunc(wanted, needed.isMetBy) {
				wanted = append(wanted, needed)
			}
			feature.InstallsAfter = append(feature.InstallsAfter, ref)
		}
		waiting = append(waiting, feature)
	}
	isWaiting := func(ref string) bool {
		return slices.ContainsFunc(waiting, func(f loadedFeature) bool { return f.id() == Feature{Ref: ref}.id() })
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(f loadedFeature) bool { return !slices.ContainsFunc(f.InstallsAfter, isWaiting) })
		if next < 0 {
			return nil, errors.New("the features wait for each other in a circle")
		}
		ordered, waiting = append(ordered, waiting[next]), slices.Delete(waiting, next, next+1)
	}
	return ordered, nil
}

func (p *Project) load(ctx context.Context, feature *loadedFeature, contextDir string) (err error) {
	var text string
	if feature.Dir == "" {
		text, err = download(ctx, feature.Ref, filepath.Join(contextDir, feature.archive))
	} else if root, openErr := os.OpenRoot(feature.Dir); openErr != nil {
		err = openErr
	} else {
		defer root.Close()
		text, err = readText(root, featureFile)
	}
	if err == nil {
		feature.featureMetadata, _, err = decodeJSONC[featureMetadata](text, p.expandFolders)
	}
	return err
}

// download saves a feature's archive, which only the build unpacks, and returns its metadata.
func download(ctx context.Context, ref, to string) (string, error) {
	tag, err := registry.Open(ref)
	if err != nil {
		return "", err
	}
	manifest, err := tag.Manifest(ctx)
	if err != nil {
		return "", err
	} else if len(manifest.Layers) != 1 || manifest.Layers[0].Size > maxFeatureBytes {
		return "", fmt.Errorf("it is not one archive of at most %d MiB", maxFeatureBytes>>20)
	}
	blob, err := tag.Get(ctx, manifest.Layers[0].Digest)
	if err != nil {
		return "", err
	}
	defer blob.Close()
	data, err := io.ReadAll(io.LimitReader(blob, maxFeatureBytes+1))
	if err = errors.Join(err, os.WriteFile(to, data, 0o600)); err != nil {
		return "", err
	}
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		if header, err := archive.Next(); err != nil {
			return "", fmt.Errorf("it has no %s: %w", featureFile, err)
		} else if path.Clean(header.Name) == featureFile {
			return decodeText(archive)
		}
	}
}

// variables returns the options as the feature's script reads them.
func (f loadedFeature) variables() (pairs []string) {
	values := map[string]scalar{}
	for name, option := range f.Declared {
		values[name] = option.Default
	}
	maps.Copy(values, f.Options)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variable := regexp.MustCompile(`^[\d_]+`).ReplaceAllString(regexp.MustCompile(`\W`).ReplaceAllString(name, "_"), "_")
		pairs = append(pairs, strings.ToUpper(variable)+"="+string(values[name]))
	}
	return pairs
}
