// Package ready has the last steps of `space up`, in any mode: it publishes the base template, waits for a warm VM,
// and waits for the sandboxes that were running before.
package ready

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const (
	poolPoll    = 100 * time.Millisecond
	poolTimeout = 10 * time.Minute
	// A pool tries again every 5 seconds, so an error that lasts this long has come back several times.
	poolErrorTimeout = 30 * time.Second
)

// PublishBase points the tag "base" at the stock release in dir, unless the user has moved the tag away from last, the
// stock release that was published before. It returns what to pass as last the next time.
func PublishBase(
	ctx context.Context, api *client.Client, dir string, last engine.Digest,
) (published engine.Digest, result string, err error) {
	manifest, err := os.ReadFile(filepath.Join(dir, assets.ManifestFile))
	if err != nil {
		return last, "", err
	}
	_, stock, err := engine.ParseManifest(manifest)
	if err != nil {
		return last, "", fmt.Errorf("%w: remove %s, and run `space up` again", err, dir)
	}
	tagged, err := api.Template(ctx, engine.DefaultTemplate)
	switch {
	case engine.CodeOf(err) == engine.CodeNotFound:
	case err != nil:
		return last, "", err
	case tagged.Digest == stock:
		return stock, "up to date", nil
	case tagged.Digest != last:
		return last, "kept your own version", nil
	}
	if err := Publish(ctx, api, dir, engine.DefaultTemplate); err != nil {
		return last, "", fmt.Errorf("publish the base template: %w", err)
	}
	return stock, "", nil
}

// Publish points a tag at the template in a folder of the cache.
func Publish(ctx context.Context, api *client.Client, dir, tag string) error {
	manifest, err := os.ReadFile(filepath.Join(dir, assets.ManifestFile))
	if err != nil {
		return err
	}
	rootfs, err := os.Open(filepath.Join(dir, assets.RootfsFile))
	if err != nil {
		return err
	}
	defer rootfs.Close()
	_, err = api.PublishTemplate(ctx, tag, manifest, rootfs)
	return err
}

// ErrNoVM marks a pool that cannot fill though the host has the memory and the disk for it.
var ErrNoVM = errors.New("no VM starts")

// AwaitPool returns once the base template's warm pool has a VM ready, or has size zero.
func AwaitPool(ctx context.Context, api *client.Client) (result string, err error) {
	return awaitPool(ctx, api, poolErrorTimeout)
}

func awaitPool(ctx context.Context, api *client.Client, timeout time.Duration) (result string, err error) {
	var failingSince time.Time
	const next = "The engine is running: see `space logs --engine`"
	ctx, cancel := context.WithTimeoutCause(ctx, poolTimeout, fmt.Errorf("no VM was ready after %v\n%s", poolTimeout, next))
	defer cancel()
	err = step.Poll(ctx, poolPoll, func() (bool, error) {
		pools, err := api.Pools(ctx)
		if err != nil {
			return false, errors.Join(err, context.Cause(ctx))
		}
		i := slices.IndexFunc(pools, isBase)
		switch {
		case i < 0 || pools[i].Size == 0:
			result = "the warm pool is disabled"
			return true, nil
		case pools[i].Ready > 0 || pools[i].Error == "":
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) >= timeout:
			cause := errors.New(pools[i].Error)
			if pools[i].ErrorCode == engine.CodeInternal {
				cause = fmt.Errorf("%w: %w", ErrNoVM, cause)
			}
			return false, fmt.Errorf("the pool of %s cannot fill: %w\n%s", engine.DefaultTemplate, cause, next)
		}
		return pools[i].Ready > 0, nil
	})
	return result, err
}

func isBase(pool engine.Pool) bool {
	ref, err := engine.ParseTemplateRef(pool.Template)
	return err == nil && ref.String() == engine.DefaultTemplate
}
