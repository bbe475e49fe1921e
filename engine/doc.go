// Package engine holds the types of space and their validation: sandboxes, templates, operations,
// processes and errors, in the form that the HTTP API carries them. It does no I/O.
//
// This package and engine/client are the only public ones.
// Their exported API keeps working in later releases.
package engine
