package files

import "example.com/space/engine/internal/guest/ext4"

// Sync writes out the folder's whole filesystem.
func (t Target) Sync() error { return ext4.Sync(t.path) }
