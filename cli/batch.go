package cli

import (
	"context"
	"errors"
	"iter"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine/client"
)

// maxParallel bounds the connections of a command that is given many sandboxes.
const maxParallel = 16

type outcome[T any] struct {
	value T
	err   error
}

// inParallel works on the items at once, and yields the outcomes in the items' order. Leaving the loop cancels the rest.
func inParallel[Item, T any](ctx context.Context, items []Item, work func(context.Context, Item) (T, error)) iter.Seq2[Item, outcome[T]] {
	return func(yield func(Item, outcome[T]) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		outcomes := make([]chan outcome[T], len(items))
		for i := range outcomes {
			outcomes[i] = make(chan outcome[T], 1)
		}
		go func() {
			var workers errgroup.Group
			workers.SetLimit(maxParallel)
			for i, item := range items {
				workers.Go(func() error {
					value, err := work(ctx, item)
					outcomes[i] <- outcome[T]{value, err}
					return nil
				})
			}
		}()
		for i, item := range items {
			if !yield(item, <-outcomes[i]) {
				return
			}
		}
	}
}

// abortsBatch reports whether an error on one item would recur on all the others.
func abortsBatch(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, client.ErrUnreachable)
}

// removeEach goes on after a failure, as rm(1) does.
func (a *app) removeEach(ctx context.Context, refs []string, remove func(api *client.Client, ref string) error) (status error) {
	api, err := a.client()
	if err != nil {
		return err
	}
	for _, ref := range refs {
		switch err := remove(api, ref); {
		case err == nil:
			a.Noticef("Removed %s.", ref)
		case abortsBatch(ctx, err):
			return err
		default:
			a.printError(err)
			status = exitStatus(exitFailure)
		}
	}
	return status
}
