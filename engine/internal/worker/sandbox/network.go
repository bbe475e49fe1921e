package sandbox

import (
	"context"
	"encoding/json"
	"maps"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/workerapi"
)

// Provision is the CAs, mirrors and variables that guests need for the gateway's current settings.
func (d *Deps) Provision() provision.Provision { return provision.For(d.Gateway.Settings()) }

// OpenGate connects a VM's network to the gateway.
func (d *Deps) OpenGate(m *machine.Machine, config gateway.GateConfig) (*gateway.Gate, error) {
	sockets, err := m.Network().Listen()
	if err != nil {
		return nil, err
	}
	config.TCP, config.DNS, config.Destination = sockets.TCP, sockets.DNS, network.OriginalDestination
	return d.Gateway.Open(config)
}

// SetNetwork puts the rules in force, unless the sandbox has newer ones.
func (l *vmControl) SetNetwork(ctx context.Context, rules workerapi.Network) error {
	record := l.Record()
	if rules.Revision < record.Spec.Network.Revision {
		return nil
	}
	// The gate is updated first: a full disk must not keep a revocation from taking effect.
	if gate := l.currentGate(); gate != nil {
		if err := gate.Update(rules); err != nil {
			return err
		}
	}
	env := ownEnv(record.Spec)
	record.Spec.Network = rules
	l.setRecord(record)
	if m := l.Machine(); m != nil && l.currentGate() == nil {
		if err := l.openGate(m); err != nil {
			return err
		}
	}
	if !maps.Equal(env, ownEnv(record.Spec)) && l.checkLive() == nil {
		if err := l.sendIdentity(ctx); err != nil {
			l.warn("cannot tell a guest its secrets' placeholders", err)
		}
	}
	return l.saveRecord(record)
}

func (s *Sandbox) currentGate() *gateway.Gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gate
}

// openGate gives the VM its network access. Until then, and if this fails, the guest's connections are refused.
func (l *vmControl) openGate(m *machine.Machine) error {
	gate, err := l.deps.OpenGate(m, gateway.GateConfig{
		Sandbox: l.ID, Network: l.Record().Spec.Network, NamesFile: l.path(namesFile), Record: l.logDecision,
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gate = gate
	return err
}

func (l *vmControl) closeGate() {
	l.mu.Lock()
	gate := l.gate
	l.gate = nil
	l.mu.Unlock()
	if gate != nil {
		gate.Close()
	}
}

func (s *Sandbox) logDecision(decision engine.NetworkDecision) {
	line, _ := json.Marshal(decision)                            // every field can be encoded
	_ = s.networkLog.Append(guestapi.Stdout, append(line, '\n')) // a full disk must not cut the network
}
