// Package stock waits for the templates that the engine builds on first use.
package stock

import (
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// OnceBuilt makes a request, and if that starts the first build of a stock template, awaits it and asks again.
func OnceBuilt[T any](request func() (T, error), await func(engine.BuildID) error) (T, error) {
	for awaited := map[engine.BuildID]bool{}; ; {
		result, err := request()
		id, pending := client.PendingBuild(err)
		if !pending || awaited[id] {
			return result, err
		}
		awaited[id] = true
		if err := await(id); err != nil {
			return result, err
		}
	}
}
