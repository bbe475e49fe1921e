package engine

import (
	"cmp"
	"runtime/debug"
	"slices"
)

// APIRevision goes up with each release that adds a route or a field to either listener.
// It is how a client tells a request that an engine is too old for from one that is wrong.
const APIRevision = 2

// APIRevisionHeader carries APIRevision in every reply.
const APIRevisionHeader = "Space-Api-Revision"

// version is set by the linker.
var version string

// Version names this build: as the linker was told, or else as Go names the module's version, or else "dev".
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		return cmp.Or(build.Main.Version, "dev")
	}
	return "dev"
}

// Commit is the commit that this build was made from, with "-dirty" if files had changed since.
// It is empty for a build from outside a git checkout.
func Commit() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" })
	switch {
	case i < 0:
		return ""
	case slices.Contains(build.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"}):
		return build.Settings[i].Value + "-dirty"
	default:
		return build.Settings[i].Value
	}
}
