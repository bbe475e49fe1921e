package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

const (
	listFile   = "space-cache.json"
	listFormat = 1
)

// folder has a list of the cache's files, and each file under its digest.
type folder string

func (f folder) String() string { return string(f) }

func (f folder) path(file engine.Blob) string { return filepath.Join(string(f), file.Digest.Hex()) }

func (f folder) Load(context.Context) (engine.BuildCache, Opener, error) {
	cache, err := durable.ReadRecord[engine.BuildCache](filepath.Join(string(f), listFile), listFormat)
	if err == nil && slices.ContainsFunc(filesOf(cache), func(file engine.Blob) bool { return !file.Digest.Valid() }) {
		return engine.BuildCache{}, nil, fmt.Errorf("%s has a malformed digest", listFile)
	}
	return cache, func(file engine.Blob) (io.ReadCloser, error) { return os.Open(f.path(file)) }, err
}

func (f folder) Save(ctx context.Context, cache engine.BuildCache, open Opener) error {
	earlier, _, earlierErr := f.Load(ctx)
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	for _, file := range filesOf(cache) {
		if f.has(file) {
			continue
		}
		content, err := open(file)
		if err != nil {
			return err
		}
		if err := errors.Join(durable.WriteFrom(f.path(file), content), content.Close()); err != nil {
			return err
		}
	}
	if err := durable.WriteRecord(filepath.Join(string(f), listFile), listFormat, cache); err != nil || earlierErr != nil {
		return err
	}
	for _, file := range filesOf(earlier) {
		if !slices.Contains(filesOf(cache), file) {
			os.Remove(f.path(file))
		}
	}
	return nil
}

// has reads the whole file, so that a damaged one is written again.
func (f folder) has(file engine.Blob) bool {
	content, err := os.Open(f.path(file))
	if err != nil {
		return false
	}
	defer content.Close()
	digest, _, err := v1.SHA256(content)
	return err == nil && digest.String() == string(file.Digest)
}
