package workertest

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	contract "example.com/space/engine/internal/workerapi/workertest"
)

func TestTheFakeKeepsTheContract(t *testing.T) {
	worker := New()
	worker.Do(func(s *State) {
		s.Print(engine.EventStdout, []byte(contract.Greeting))
		s.End(0)
	})
	contract.RunOutput(t, worker, workerapi.ProcessRef{Sandbox: engine.NewSandboxID(), Process: engine.NewProcessID()})
}
