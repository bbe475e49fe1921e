package templatebuild

import (
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// RetryAfterStockBuild makes a request. If that starts the first build of a stock template, it waits for the build
// and repeats the request.
func RetryAfterStockBuild[T any](request func() (T, error), await func(engine.BuildID) error) (T, error) {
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
