package controller

import (
	"context"
	"errors"

	"example.com/space/engine/internal/workerapi"
)

// FinishBuild implements workerapi.Control.
func (c *Controller) FinishBuild(context.Context, workerapi.BuildResult) error {
	return errors.ErrUnsupported
}
