// Package volumes serves E2B's volume routes.
package volumes

import "example.com/space/engine/internal/e2b/edge"

// Routes are the control routes of volumes and their content API.
func Routes(e *edge.Edge) []edge.Route { return nil }

// Release frees the named volumes from helper sandboxes, so that another sandbox can attach them.
func Release(c *edge.Call, e *edge.Edge, names []string) error { return nil }
