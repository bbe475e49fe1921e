package files

import "example.com/space/engine/internal/e2b/edge"

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route { return nil }
