package problem

import (
	"time"

	"example.com/space/engine"
)

func ReleasePruned(digest engine.Digest) *engine.Error {
	return engine.Errorf(engine.CodeNotFound,
		"release %s has just been pruned: see `space template ls`, and try again", digest)
}

func TemplateIsSnapshot(name, use string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"template %s is a snapshot, so it cannot %s: use a template from `space template build`, or create sandboxes from this one",
		name, use)
}

func SharedTemplateAsSnapshot(name string) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest,
		"template %s is shared by all organizations, so it cannot be a snapshot: choose another name", name)
}

func NoTagLeft(name string, digest engine.Digest) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"%s@%s has no tag left to remove: `space prune` drops it once nothing needs it", name, digest)
}

func SharedTemplateRemoval(name string) *engine.Error {
	return engine.Errorf(engine.CodeForbidden,
		"template %s is shared by all organizations: only the administrator's token can remove it", name)
}

func AmbiguousRelease(ref engine.TemplateRef) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "template %s matches several releases: give more digits", ref)
}

func NoSuchTemplate(ref engine.TemplateRef) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "template %s does not exist: see `space template ls`", ref).
		WithReason(engine.ReasonNoTemplate)
}

func DefaultTemplateMissing(ref engine.TemplateRef) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "template %s does not exist yet: run `space up` to install it", ref).
		WithReason(engine.ReasonNoTemplate)
}

func ManifestNotUTF8() *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "the template's manifest is not UTF-8")
}

func BuildNotStarted(limit time.Duration) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition, "the build was not started within %d hours: create another", limit/time.Hour)
}

func BuildWorkerRestarted(worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable,
		"worker %s restarted during the build: build again, and finished steps come from the cache", worker)
}

func TooManyBuilds(limit int) *engine.Error {
	return engine.Errorf(engine.CodeQuotaExceeded,
		"an organization can have %d unfinished builds: wait for one to end, or cancel one", limit)
}

func NoSuchBuild(id engine.BuildID, kept time.Duration) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "build %s does not exist: ended builds are kept for %d days", id, kept/day)
}

func BuildWorkerAway(worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable,
		"worker %s stopped reporting during the build: see `space node ls`, and build again", worker)
}

func UnusableRelease(cause error) *engine.Error {
	return engine.Errorf(engine.CodeInternal, "the worker made an unusable release: %v", cause)
}

func BadBuildResult(state engine.BuildState) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "a build cannot end as %.20q", state)
}

func NoSuchStashed(kind, name string, kept time.Duration) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "%s %.80q does not exist: one is kept for %d days", kind, name, kept/day)
}
