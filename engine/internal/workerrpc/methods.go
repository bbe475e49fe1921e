// Package workerrpc carries workerapi between processes, as JSON over mutually authenticated HTTP/2.
// During an upgrade the two sides differ by a release, so a method's name and fields are only ever added to.
package workerrpc

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// method is a call with one request and one reply. Client and server share its declaration, so they cannot disagree.
type method[Request, Reply any] string

// stream is a call whose reply is a stream of bytes.
type stream[Request any] string

type nothing struct{}

const (
	reportMethod      method[workerapi.Report, nothing]                 = "/v1/report"
	useSecretMethod   method[workerapi.SecretUse, workerapi.Credential] = "/v1/use-secret"
	claimImageMethod  method[workerapi.ImageClaim, nothing]             = "/v1/claim-image"
	finishBuildMethod method[workerapi.BuildResult, nothing]            = "/v1/finish-build"

	startMethod         method[workerapi.SandboxSpec, nothing]            = "/v1/start"
	stopMethod          method[engine.SandboxID, nothing]                 = "/v1/stop"
	deleteMethod        method[engine.SandboxID, nothing]                 = "/v1/delete"
	inspectMethod       method[engine.SandboxID, workerapi.SandboxReport] = "/v1/inspect"
	setPoolsMethod      method[[]workerapi.PoolSpec, nothing]             = "/v1/set-pools"
	createProcessMethod method[createProcessRequest, engine.Process]      = "/v1/create-process"
	processesMethod     method[engine.SandboxID, []engine.Process]        = "/v1/processes"
	processMethod       method[workerapi.ProcessRef, engine.Process]      = "/v1/process"
	signalMethod        method[signalRequest, nothing]                    = "/v1/signal"
	releaseMethod       method[workerapi.ProcessRef, nothing]             = "/v1/release"
	configureMethod     method[workerapi.Egress, nothing]                 = "/v1/configure"
	setNetworkMethod    method[setNetworkRequest, nothing]                = "/v1/set-network"
	updateMethod        method[workerapi.LiveUpdate, nothing]             = "/v1/update"
	haltMethod          method[engine.Shutdown, nothing]                  = "/v1/halt"

	// attachStream carries sessionwire's raw records. Do not reuse /v1/attach, which the first release encodes differently.
	attachStream     stream[workerapi.AttachRequest] = "/v1/attach-records"
	consoleStream    stream[logRequest]              = "/v1/console"
	networkLogStream stream[logRequest]              = "/v1/network-log"
	// guestStream goes both ways: the rest of the request's body is passed to the agent.
	guestStream stream[engine.SandboxID] = "/v1/guest"

	createBuildMethod method[workerapi.BuildSpec, nothing] = "/v1/create-build"
	startBuildMethod  method[startBuildRequest, nothing]   = "/v1/start-build"
	cancelBuildMethod method[engine.BuildID, nothing]      = "/v1/cancel-build"
	pruneMethod       method[workerapi.PruneSpec, int64]   = "/v1/prune"
	// uploadMethod takes the rest of the request's body as the upload.
	uploadMethod    method[workerapi.UploadTarget, engine.MissingContent] = "/v1/upload"
	buildLogStream  stream[buildLogRequest]                               = "/v1/build-log"
	exportStream    stream[workerapi.Release]                             = "/v1/export"
	cacheFileStream stream[workerapi.CacheFile]                           = "/v1/cache-file"

	agentMessageMethod method[buildCall[engine.AgentMessage], engine.AgentMessage] = "/v1/agent-message"
	shellInputMethod   method[buildCall[engine.BuildShellInput], nothing]          = "/v1/build-shell-input"
	shellStream        stream[buildCall[engine.OpenBuildShell]]                    = "/v1/build-shell"
)

// workerHeader names the worker that a call is meant for, since a pod's address passes to other pods.
const workerHeader = "Space-Worker"

type createProcessRequest struct {
	workerapi.ProcessRef
	Command engine.CreateCommand `json:"command"`
}

type signalRequest struct {
	workerapi.ProcessRef
	Signal engine.Signal `json:"signal"`
}

type setNetworkRequest struct {
	Sandbox engine.SandboxID  `json:"sandbox"`
	Network workerapi.Network `json:"network"`
}

type logRequest struct {
	Sandbox engine.SandboxID `json:"sandbox"`
	Follow  bool             `json:"follow"`
}

type startBuildRequest struct {
	Build engine.BuildID    `json:"build"`
	Start engine.StartBuild `json:"start"`
}

type buildCall[Request any] struct {
	Build   engine.BuildID `json:"build"`
	Request Request        `json:"request"`
}

type buildLogRequest struct {
	Build  engine.BuildID `json:"build"`
	Follow bool           `json:"follow"`
}
