package assets

import (
	"context"
	"fmt"
	"os"
)

// RuntimeStamp changes whenever what InstallRuntime installs would. It fails if the cache lacks a part.
func (c *Cache) RuntimeStamp(opts RuntimeOptions) (string, error) {
	parts, err := c.runtimeParts(context.Background(), opts)
	stamp := ""
	for _, part := range parts {
		stamp += part.stamp + "\n"
	}
	return stamp, err
}

// RootStamp changes whenever RootTar's file does. It fails if that is not built.
func (c *Cache) RootStamp(spec RootSpec) (string, error) {
	key := spec.tarKey()
	info, err := os.Stat(c.store.Path(key))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s %d", key, info.ModTime().UnixNano()), nil
}
