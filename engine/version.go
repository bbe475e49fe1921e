package engine

// version is set by the linker.
var version = "dev"

// Version names this build.
func Version() string { return version }
