package worker

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi/workertest"
)

func TestTheWorkerKeepsTheContract(t *testing.T) {
	r := newRig(t, engine.VMMQEMU)
	workertest.Run(t, workertest.Subject{Worker: r.Worker, Peer: r.peer(t).Worker, Template: r.template})
}
