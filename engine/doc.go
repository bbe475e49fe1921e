// Package engine holds the nouns and rules of space: sandboxes, templates, operations,
// processes and errors, in the form that the HTTP API carries them. It does no I/O.
//
// This package and engine/client are the only ones offered to other programs.
// Their exported API keeps working in later releases.
package engine
