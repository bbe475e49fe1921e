// Package workerapi is the contract between the control plane and the workers.
//
// Errors are *engine.Error where a user can act on them. CodeServiceUnavailable means
// that the worker could not be reached or is stopping, and that the call may be repeated.
package workerapi

// Worker runs the sandboxes of one host. Every call can be repeated with the same result.
type Worker interface {
	Sandboxes
	Processes
	Storage
	Node
	// Builds is the part of the worker that makes releases.
	Builds() Builder
}
