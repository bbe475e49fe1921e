// Package tree applies image layers, COPY and ADD to a tree of files. The guest does the writing, and the worker uses
// the same rules to pick files from a build's context.
package tree

// Copy is one COPY or ADD, with its variables expanded.
type Copy struct {
	// Sources are paths or patterns below the source's root.
	Sources []string `json:"sources"`
	// Dest is absolute. With a slash at its end it is a folder.
	Dest string `json:"dest"`
	// Owner is user[:group], by name in the destination's accounts or by number. Empty means root for files
	// from a context, and the owners that they have for files from a disk or an archive.
	Owner string `json:"owner,omitempty"`
	// Mode is octal or symbolic. Empty keeps the modes.
	Mode     string   `json:"mode,omitempty"`
	Parents  bool     `json:"parents,omitempty"`
	Excludes []string `json:"excludes,omitempty"`
	// Extract unpacks the sources that are tar archives, as ADD does.
	Extract bool `json:"extract,omitempty"`
}
