package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
)

// errMismatch is content that differs from its digest or its size.
var errMismatch = errors.New("it does not match its digest")

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

func tooLarge(what string, limit int64) error {
	return invalid("%s is over the limit of %s: use a smaller image", what, humanize.IBytes(uint64(limit)))
}

func wrongPlatform(has ...string) error {
	slices.Sort(has)
	return invalid("it is for %.300q, and sandboxes run %s: use another tag, or build it with --platform %[2]s",
		strings.Join(slices.Compact(has), ", "), wantedPlatform)
}

func notAnImage(kind string) error {
	return invalid("it is not a container image, but an artifact of the type %.100q: name an image", kind)
}

func corrupt(what string, cause error) error {
	return invalid("%s is corrupt (%v): push or save the image again", what, cause)
}

// failure prefixes an error with the operation that failed, and explains a full disk.
func failure(ctx context.Context, doing string, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return engine.Errorf(engine.CodeCapacityUnavailable, "%s: the worker's disk is full: free some space, or run `space prune`", doing)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}
