// Package interrupt lets a user give up on work that cannot be canceled.
package interrupt

import "context"

// Await stops waiting for work that takes no context, such as reading stdin, when ctx ends.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
