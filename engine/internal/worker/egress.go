package worker

import (
	"context"
	"encoding/json"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/workerapi"
)

const keptNetworkLogBytes = 2 << 20

// Configure implements workerapi.Worker.
func (w *Worker) Configure(_ context.Context, egress workerapi.Egress) error {
	w.configuring.Lock()
	defer w.configuring.Unlock()
	if err := w.gateway.Configure(egress); err != nil {
		return err
	}
	changed, err := w.bootSnapshots.SetProvision(w.provision())
	if changed {
		w.pools.Flush()
	}
	w.reportSoon()
	return err
}

func (w *Worker) provision() provision.Provision { return provision.For(w.gateway.Settings()) }

// SetNetwork implements workerapi.Worker.
func (w *Worker) SetNetwork(ctx context.Context, id engine.SandboxID, rules workerapi.Network) error {
	s, err := w.acquire(ctx, id, false)
	if err != nil {
		return err
	}
	defer s.unlock()
	record := s.state()
	if rules.Revision < record.Spec.Network.Revision {
		return nil
	}
	// The gate comes first: a full disk must not keep a revocation from taking effect.
	if gate := s.currentGate(); gate != nil {
		if err := gate.Update(rules); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.record.Spec.Network = rules
	s.mu.Unlock()
	if m := s.currentMachine(); m != nil && s.currentGate() == nil {
		if err := s.openGate(m); err != nil {
			return err
		}
	}
	return s.save(s.state())
}

func (s *sandbox) currentGate() *gateway.Gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gate
}

func (w *Worker) openGate(m *machine.Machine, config gateway.GateConfig) (*gateway.Gate, error) {
	sockets, err := m.Network().Listen()
	if err != nil {
		return nil, err
	}
	config.TCP, config.DNS, config.Destination = sockets.TCP, sockets.DNS, network.OriginalDestination
	return w.gateway.Open(config)
}

// openGate gives the machine its way out. Until then, and if this fails, the guest's connections are refused.
func (s *sandbox) openGate(m *machine.Machine) error {
	gate, err := s.worker.openGate(m, gateway.GateConfig{
		Sandbox: s.id, Network: s.state().Spec.Network, NamesFile: s.path(namesFile), Record: s.recordDecision,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate = gate
	return err
}

func (s *sandbox) closeGate() {
	s.mu.Lock()
	gate := s.gate
	s.gate = nil
	s.mu.Unlock()
	if gate != nil {
		gate.Close()
	}
}

func (s *sandbox) recordDecision(decision engine.NetworkDecision) {
	line, _ := json.Marshal(decision)                            // it has nothing that cannot be encoded
	_ = s.networkLog.Append(guestapi.Stdout, append(line, '\n')) // a full disk must not cut the network
}

// NetworkLog implements workerapi.Worker.
func (w *Worker) NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	s, err := w.find(id)
	if err != nil {
		return nil, err
	}
	return readLog(ctx, s.networkLog, follow), nil
}
