package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/space/cli/internal/netpolicy"
	"example.com/space/engine"
	"example.com/space/engine/lib/retry"
)

// refusedHosts are the latest that an agent's sandbox could not reach, oldest first.
type refusedHosts struct {
	mu    sync.Mutex
	hosts []string
}

// add reports whether the host is new to the list.
func (h *refusedHosts) add(host string) bool {
	const most = 8
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(h.hosts, host) {
		return false
	}
	h.hosts = append(h.hosts[max(len(h.hosts)+1-most, 0):], host)
	return true
}

func (h *refusedHosts) take() (hosts []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hosts, h.hosts = h.hosts, nil
	return hosts
}

func (r *agentRun) watchRefusals(ctx context.Context) {
	for since := time.Now(); ctx.Err() == nil; retry.Sleep(ctx, time.Second) {
		for decision, err := range r.api.NetworkLog(ctx, r.id, true) {
			if err != nil || decision.Action != engine.NetworkDeny || decision.Port == 0 || !decision.Time.After(since) {
				continue
			}
			host := decision.Host
			if since = decision.Time; decision.Port != 80 && decision.Port != 443 || host == engine.HostName {
				host = net.JoinHostPort(host, strconv.Itoa(int(decision.Port)))
			}
			if isNew := r.refused.add(host); isNew && r.command.PTY != nil {
				r.notices.Tell("Ctrl-P Ctrl-A allows a refused host: " + host)
			} else if isNew {
				r.notices.Tell(fmt.Sprintf("%s was refused: `space net allow %s HOST` allows a host", host, r.label))
			}
		}
	}
}

// askToAllow has the terminal to itself, so the guest cannot change what the user is answering.
func (r *agentRun) askToAllow() {
	hosts := r.refused.take()
	if fmt.Fprint(r.app.Out, clearScreen); len(hosts) == 0 {
		r.notices.Tell("no host has been refused")
	}
	for _, host := range slices.Backward(hosts) {
		destination, err := engine.ParseDestination(host)
		if err != nil || destination.Domain+destination.IP == "" || destination.Private || destination.Passthrough {
			continue // a guest chose the name
		}
		if r.app.Confirm(r.ctx, fmt.Sprintf("%s was refused. Let %s reach it?", destination, r.label), false) != nil {
			continue
		}
		change := engine.ChangeNetwork{Allow: []engine.Destination{destination}}
		if policy, err := r.api.ChangeNetwork(r.ctx, r.id, change); err != nil {
			r.notices.Tell(err.Error())
		} else {
			sentences, _ := netpolicy.Outcome(r.label, change, policy)
			r.notices.Tell(strings.Join(sentences, " "))
		}
	}
}
