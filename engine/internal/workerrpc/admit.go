package workerrpc

import (
	"crypto/tls"

	"example.com/space/engine/internal/mtls"
)

// WorkerTLS admits the callers of WorkerHandler and HaltedHandler, which check none themselves.
func WorkerTLS(worker mtls.Identity) *tls.Config {
	return worker.Serving(mtls.API, mtls.Controller, mtls.DataPlane)
}

// ControlTLS admits the callers of ControlHandler, which checks none itself.
func ControlTLS(controller mtls.Identity) *tls.Config { return controller.Serving(mtls.Worker) }
