package workerrpc

import (
	"context"
	"net/http"
	"sync/atomic"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/mtls"
	"example.com/space/engine/internal/workerapi"
)

const storeSecretMethod method[nothing, blob.Secret] = "/v1/store-secret"

const nodeMethod method[workerapi.NodeState, bool] = "/v1/node"

// NodeFollower acts on a node's state, and reports whether the engine still needs that node.
type NodeFollower func(context.Context, workerapi.NodeState) (needed bool, err error)

// WithNodes adds the call of a node's drainer to a ControlHandler.
func WithNodes(control *http.ServeMux, follow NodeFollower) *http.ServeMux {
	nodeMethod.serve(control, follow)
	return control
}

// ControlHandler serves workers' reports, their builds' results, their uses of secrets, and the shared store's secret.
func ControlHandler(control workerapi.Control, vault workerapi.Vault, storeSecret blob.Secret) *http.ServeMux {
	mux := http.NewServeMux()
	serveAction(mux, reportMethod, control.Report)
	serveAction(mux, claimImageMethod, control.ClaimImage)
	serveAction(mux, finishBuildMethod, control.FinishBuild)
	useSecretMethod.serve(mux, vault.UseSecret)
	storeSecretMethod.serve(mux, func(context.Context, nothing) (blob.Secret, error) { return storeSecret, nil })
	return mux
}

// Control implements workerapi.Control and workerapi.Vault for a worker in another process.
type Control struct {
	controller  peer
	ownAddress  string
	storeSecret atomic.Pointer[blob.Secret]
}

// NewControl reports to the controller at one address that this worker takes calls at another.
func NewControl(identity mtls.Identity, controllerAddress, ownAddress string) *Control {
	transport := newTransport(identity.Calling(mtls.Controller))
	return &Control{controller: peer{transport: transport, address: controllerAddress, name: "the controller"}, ownAddress: ownAddress}
}

// Report implements workerapi.Control.
func (c *Control) Report(ctx context.Context, report workerapi.Report) error {
	report.Address = c.ownAddress
	err := reportMethod.do(ctx, c.controller, report)
	if err != nil {
		c.controller.transport.CloseIdleConnections() // a new connection may reach the copy that leads
	}
	return err
}

// FollowNode is a NodeFollower.
func (c *Control) FollowNode(ctx context.Context, node workerapi.NodeState) (needed bool, err error) {
	if needed, err = nodeMethod.call(ctx, c.controller, node); err != nil {
		c.controller.transport.CloseIdleConnections()
	}
	return needed, err
}

// ClaimImage implements workerapi.Control.
func (c *Control) ClaimImage(ctx context.Context, claim workerapi.ImageClaim) error {
	return claimImageMethod.do(ctx, c.controller, claim)
}

// FinishBuild implements workerapi.Control.
func (c *Control) FinishBuild(ctx context.Context, result workerapi.BuildResult) error {
	return finishBuildMethod.do(ctx, c.controller, result)
}

// UseSecret implements workerapi.Vault.
func (c *Control) UseSecret(ctx context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	return useSecretMethod.call(ctx, c.controller, use)
}

// StoreSecret is a blob.SecretSource. A worker keeps the secret in memory alone, so no node's disk has it.
func (c *Control) StoreSecret(ctx context.Context) (blob.Secret, error) {
	if known := c.storeSecret.Load(); known != nil {
		return *known, nil
	}
	secret, err := storeSecretMethod.call(ctx, c.controller, nothing{})
	if err == nil {
		c.storeSecret.Store(&secret)
	}
	return secret, err
}
