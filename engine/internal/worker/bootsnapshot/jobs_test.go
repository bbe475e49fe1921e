package bootsnapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAnOwnedJobEndsWithItsOwnerAndOthersCarryOn(t *testing.T) {
	j, dir := newJobs(), filepath.Join(t.TempDir(), "shape")
	defer j.close()
	ctx, cancel := context.WithCancel(t.Context())
	other, ended := make(chan error), false
	err := j.ensureWithin(ctx, dir, func(ctx context.Context, _ string) error {
		go func() { other <- j.ensure(t.Context(), dir, func(context.Context, string) error { return nil }) }()
		cancel()
		<-ctx.Done()
		ended = true
		return ctx.Err()
	})
	if !errors.Is(err, context.Canceled) || !ended {
		t.Errorf("the owner got %v, and its job had ended: %v", err, ended)
	}
	must(t, <-other)
	_, err = os.Stat(dir)
	must(t, err)
}
