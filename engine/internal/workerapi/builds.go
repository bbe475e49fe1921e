package workerapi

import (
	"context"
	"io"

	"example.com/space/engine"
)

// Builder makes releases on one worker, and keeps their logs and the build cache. An unknown build is CodeNotFound.
type Builder interface {
	// CreateBuild records a waiting build. It can be repeated.
	CreateBuild(ctx context.Context, spec BuildSpec) error
	// Upload gives a waiting build a part of its input. Only UploadListing can have anything missing.
	Upload(ctx context.Context, target UploadTarget, content io.Reader) (engine.MissingContent, error)
	// StartBuild returns while the build runs. Its end goes to Control.FinishBuild. It can be repeated.
	StartBuild(ctx context.Context, id engine.BuildID, start engine.StartBuild) error
	// CancelBuild returns once the build's VMs have ended. A build that has ended is no error.
	CancelBuild(ctx context.Context, id engine.BuildID) error
	// BuildLog returns what is kept of a build's events, each an engine.BuildEvent on a line of JSON. With follow it
	// ends once the control plane has the build's result. It never holds engine.BuildEnded.
	BuildLog(ctx context.Context, id engine.BuildID, follow bool) (io.ReadCloser, error)
	// ExchangeAgentMessage takes the reply to an earlier request to an SSH agent, if any, and waits a while for the next
	// request of the build or its shell.
	ExchangeAgentMessage(ctx context.Context, id engine.BuildID, reply engine.AgentMessage) (engine.AgentMessage, error)
	// OpenShell starts a shell in the state in which a build failed, which lasts until ctx ends. It returns the shell's
	// events, each an engine.Event on a line of JSON.
	OpenShell(ctx context.Context, id engine.BuildID, request engine.OpenBuildShell) (io.ReadCloser, error)
	// SendToShell reaches the shell once it has reported engine.EventProcessStarted.
	SendToShell(ctx context.Context, id engine.BuildID, input engine.BuildShellInput) error
	// CacheFile returns a file that a build's engine.BuildCache names.
	CacheFile(ctx context.Context, file CacheFile) (io.ReadCloser, error)
	// Export returns a tar of a release's files. A transfer that is cut off ends with an error.
	Export(ctx context.Context, release Release) (io.ReadCloser, error)
	// Prune drops copies and caches, and estimates the bytes freed. Running VMs keep what they use.
	Prune(ctx context.Context, spec PruneSpec) (int64, error)
}

// CacheScope keeps the build caches of organizations apart. It is safe to use as a folder's name.
type CacheScope string

// BuildSpec is all that a worker needs to make a release.
type BuildSpec struct {
	ID      engine.BuildID     `json:"id"`
	Scope   CacheScope         `json:"scope"`
	Request engine.CreateBuild `json:"request"`
	// Size is that of the build's VMs, and of the boot snapshot that it leaves ready. No field is zero.
	Size    engine.Resources `json:"size"`
	Network Network          `json:"network"`
	// Admin is set for the administrator's build, which may pull from the host and from private networks.
	Admin bool `json:"admin,omitempty"`
	// Templates has those of the Dockerfile's outside bases that are templates. The others are in registries.
	Templates map[string]Release `json:"templates,omitempty"`
	// Needs has the sources that the client is asked for, of each context.
	Needs map[engine.ContextName][]string `json:"needs,omitempty"`
}

// CacheFile names a file of an exported cache.
type CacheFile struct {
	Scope  CacheScope    `json:"scope"`
	Digest engine.Digest `json:"digest"`
}

// UploadKind is the form of an upload.
type UploadKind string

// The forms of an upload.
const (
	// UploadListing is the whole context, each entry an engine.ContextEntry on a line of JSON.
	UploadListing UploadKind = "listing"
	// UploadContent is a tar of the listing's missing files, each named by its digest.
	UploadContent UploadKind = "content"
	// UploadContext is the whole context as a tar, which may be compressed, in place of a listing and its content.
	UploadContext UploadKind = "context"
	// UploadArchive is what CreateBuild.Archive announces.
	UploadArchive UploadKind = "archive"
)

// UploadTarget says what an upload is.
type UploadTarget struct {
	Build   engine.BuildID     `json:"build"`
	Kind    UploadKind         `json:"kind"`
	Context engine.ContextName `json:"context,omitempty"`
}

// ImageClaim names the root filesystems that a build is about to store, or to use as parents.
type ImageClaim struct {
	Build engine.BuildID  `json:"build"`
	Chain []engine.Rootfs `json:"chain"`
}

// BuildResult is how a build ended.
type BuildResult struct {
	ID    engine.BuildID    `json:"id"`
	State engine.BuildState `json:"state"`
	// Manifest is the release's exact bytes. Its root filesystem is in the blob store.
	// A build that did not succeed has one if it may have left that there.
	Manifest []byte               `json:"manifest,omitempty"`
	Failure  *engine.BuildFailure `json:"failure,omitempty"`
}

// PruneSpec is what a worker may drop.
type PruneSpec struct {
	// Releases are those whose images and boot snapshots nothing needs.
	Releases []engine.Digest `json:"releases,omitempty"`
	// BootSnapshots also drops every boot snapshot that no pool, VM or capture uses, whoever made it.
	BootSnapshots bool `json:"shapes,omitempty"`
	// Cache is the scope whose build cache is dropped, if any.
	Cache CacheScope `json:"cache,omitempty"`
}
