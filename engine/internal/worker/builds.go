package worker

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/build"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/workerapi"
)

// Builds implements workerapi.Worker.
func (w *Worker) Builds() workerapi.Builder { return pruner{Builder: w.builds, worker: w} }

func (w *Worker) openBuilds(blobs blob.Store) (*build.Service, error) {
	return build.Open(build.Config{
		Dir: w.layout.builds(), BuildVM: buildvm.Config{Host: w.host, Provision: w.provision}, BootSnapshots: w.bootSnapshots, Blobs: blobs,
		Gateway: w.gateway, OpenGate: w.openGate, FreeDiskMiB: w.freeDiskMiB, Log: w.log,
		Admit: func(size engine.Resources) error {
			if err := w.bootSnapshots.Provisioned(); err != nil {
				return err
			}
			return w.admit(size)
		},
	})
}
