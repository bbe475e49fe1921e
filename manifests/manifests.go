// Package manifests holds the Kubernetes objects of an engine, laid out for kustomize:
//
//	base/               the engine's own components
//	postgres/           the built-in database
//	external-database/  network access to a database outside the cluster, in place of postgres/
//	outbound/           network access to S3 and to HTTP proxies
//	overlays/NAME/      what one kind of cluster changes; `kubectl apply -k` takes these folders
//
// The space command builds the same objects without kustomize, which would slow the start of every command. It reads
// only the resources and patches of a kustomization, and replaces the example values with the installation's. In a
// patch, lists of named items merge by name, other lists are replaced, and null removes a field. It generates the
// ConfigMaps and the Secrets. A test in cluster/internal/deploy compares its output with kustomize's.
package manifests

import "embed"

// Files is the YAML.
//
//go:embed base postgres external-database outbound overlays
var Files embed.FS
