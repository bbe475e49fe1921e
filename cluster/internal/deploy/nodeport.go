package deploy

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// PortName names a port of a role's service.
type PortName string

// The ports that clients use.
const (
	HTTPPort PortName = "http"
	E2BPort  PortName = "e2b" // the API's alone
)

type servicePort struct {
	Name     PortName
	NodePort int
}

func (c *Cluster) readyPods(ctx context.Context) ([]pod, error) {
	pods, err := list[pod](ctx, c, kindPod, engineObjects())
	return slices.DeleteFunc(pods, func(p pod) bool { return !p.live() || !p.ready() }), err
}

func podOf(pods []pod, role Role) (pod, bool) {
	if i := slices.IndexFunc(pods, func(p pod) bool { return p.Metadata.Labels[nameLabel] == role.objectName() }); i >= 0 {
		return pods[i], true
	}
	return pod{}, false
}

// ChooseAddress returns the internal address of a node that works, judging by the engine's pods, since the user may not
// be allowed to list nodes. It keeps the current one while it can, because clients remember it.
func (c *Cluster) ChooseAddress(ctx context.Context, current string) (string, error) {
	pods, err := c.readyPods(ctx)
	api, found := podOf(pods, API)
	if !found || slices.ContainsFunc(pods, func(p pod) bool { return p.Status.HostIP == current }) {
		return current, err
	}
	return api.Status.HostIP, nil
}

// NodePortURL returns where a port of a role's service is, on a node's address or else on that of a node that runs it.
// The scheme is that of the running pod, which may be older than this build's manifests.
func (c *Cluster) NodePortURL(ctx context.Context, address string, role Role, name PortName) (string, error) {
	service, err := get[struct {
		Spec struct{ Ports []servicePort }
	}](ctx, c, kindService, role.objectName())
	if err != nil {
		return "", err
	}
	pods, err := c.readyPods(ctx)
	if err != nil {
		return "", err
	}
	serving, found := podOf(pods, role)
	port := slices.IndexFunc(service.Spec.Ports, func(p servicePort) bool { return p.Name == name })
	if !found || len(serving.Spec.Containers) == 0 || port < 0 || service.Spec.Ports[port].NodePort == 0 {
		return "", fmt.Errorf("%s has no ready pod, or no NodePort: see `space status`", role.objectName())
	}
	scheme := strings.ToLower(serving.Spec.Containers[0].ReadinessProbe.HTTPGet.Scheme)
	return scheme + "://" + net.JoinHostPort(cmp.Or(address, serving.Status.HostIP), strconv.Itoa(service.Spec.Ports[port].NodePort)), nil
}
