package service

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// SetHostNetwork gives the gateways the host's proxy, certificates and mirrors, and waits for every ready worker.
func (s *Nodes) SetHostNetwork(ctx context.Context, caller Caller, request engine.HostNetwork) (Acknowledgement, error) {
	if err := caller.RequireAdmin("set the engine's network"); err != nil {
		return Acknowledgement{}, err
	}
	if err := checkHostNetwork(request); err != nil {
		return Acknowledgement{}, err
	}
	egress, err := s.Store.SetHostNetwork(ctx, s.Key, request)
	if err != nil {
		return Acknowledgement{}, err
	}
	workers, err := s.Store.Workers(ctx)
	if err != nil {
		return Acknowledgement{}, err
	}
	var calls errgroup.Group
	for _, worker := range workers {
		if worker.Ready {
			calls.Go(func() error { return s.configure(ctx, worker.ID, egress) })
		}
	}
	return Acknowledgement{OK: true}, calls.Wait()
}

func (s *Nodes) configure(ctx context.Context, id engine.WorkerID, egress workerapi.Egress) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	worker, err := s.Workers.Worker(ctx, id)
	if err == nil {
		err = worker.Configure(ctx, egress)
	}
	if err != nil {
		return notYetInForce("on worker "+string(id), err)
	}
	return nil
}

// checkHostNetwork quotes no URL: it may hold a password.
func checkHostNetwork(host engine.HostNetwork) error {
	if _, err := netip.ParseAddr(host.HostAddress); err != nil && host.HostAddress != "" {
		return invalid("host_address %.80q is not an IP address", host.HostAddress)
	}
	if slices.Contains(host.LocalNetworks, netip.Prefix{}) {
		return invalid("local_networks has an empty entry: write each like 192.0.2.0/24")
	}
	for _, mirror := range host.Mirrors {
		location, err := url.Parse(mirror.URL)
		if err != nil || (location.Scheme != "http" && location.Scheme != "https") || location.Host == "" || location.User != nil {
			return invalid("the %.40q mirror needs an http or https URL without credentials, since guests see it", mirror.Use)
		}
	}
	return nil
}
