// Package manifests holds the Kubernetes objects of an engine:
//
//	base/           the engine's own components
//	postgres/       the database, unless there is one outside
//	overlays/NAME/  what one kind of cluster changes
//
// An overlay's object is merged into the one of the same kind and name, or else added. Lists of named items merge by
// name, other lists are replaced, and null removes a field. A value that is exactly ${NAME} is a setting, put in after
// parsing. Secrets, ConfigMaps and the policy for an outside database or bucket are generated from the settings.
package manifests

import "embed"

// Files is the YAML.
//
//go:embed base postgres overlays
var Files embed.FS
