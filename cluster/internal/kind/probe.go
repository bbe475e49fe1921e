package kind

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"example.com/space/cluster/internal/local"
	"example.com/space/engine/lib/retry"
)

// probeScript prints what a container lacks. The home is out of reach of a daemon in another container or a snap.
const probeScript = `for device; do (exec 3<>"$device") 2>/dev/null || echo "$device"; done
[ -d /space/engine ] || echo "the home"`

// getNodeImage pulls the image, and tries a container of it.
func (r *run) getNodeImage(ctx context.Context) (result string, err error) {
	image := r.Start.nodeImage()
	name, _, _ := strings.Cut(image, "@")
	if r.Runtime.NeedsRoot { // the check could not run without root
		if err := r.nodes.examine(ctx); err != nil {
			return "", UnsuitableError{Reason: err.Error()}
		}
	}
	image = r.Runtime.imageName(image)
	if _, err := r.nodes.run(ctx, "image", "inspect", "--format", "{{.Id}}", image); err != nil {
		if err := r.pull(ctx, image, retry.Backoff{First: 2 * time.Second, Max: 15 * time.Second}); err != nil {
			return "", UnsuitableError{Reason: fmt.Sprintf("the node image %s cannot be pulled: %v", name, err), MayPass: true}
		}
	}
	devices := []string{"/dev/net/tun", "/dev/loop-control"}
	if !r.Start.Settings.Emulated {
		devices = append(devices, "/dev/kvm")
	}
	mount := `type=bind,"source=` + strings.ReplaceAll(r.Home.Dir, `"`, `""`) + `",target=/space,readonly` // CSV
	lacking, err := r.nodes.run(ctx, append([]string{
		"run", "--rm", "--privileged", "--userns=host", "--network=none", "--mount", mount, "--entrypoint=/bin/sh", image, "-c",
		probeScript, "sh",
	}, devices...)...)
	if err == nil && lacking != "" {
		err = errors.New("it cannot open " + strings.ReplaceAll(lacking, "\n", ", "))
	}
	if err != nil {
		return "", UnsuitableError{Reason: fmt.Sprintf("a privileged container of %s cannot serve as a node: %v", name, err)}
	}
	return name, nil
}

// pull shows the runtime's progress. Another attempt keeps the layers that have arrived.
func (r *run) pull(ctx context.Context, image string, backoff retry.Backoff) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		r.report.Detail(fmt.Sprintf("pulling, attempt %d of %d", attempt, attempts))
		err := r.Runtime.follow(ctx, r.report.Detail, "pull", image)
		if err == nil || attempt == attempts || !backoff.Wait(ctx) {
			return err
		}
	}
}

// Obstacle returns why the default node image cannot work on this host, or "" if it may.
func Obstacle() string {
	if !local.Exists("/sys/fs/cgroup/cgroup.controllers") {
		return "this host has cgroup v1, on which Kubernetes no longer starts"
	}
	hasDefaultRoute := func(family int) bool {
		routes, _ := netlink.RouteListFiltered(family, &netlink.Route{}, netlink.RT_FILTER_DST) // none, if they cannot be read
		return len(routes) > 0
	}
	if hasDefaultRoute(netlink.FAMILY_V6) && !hasDefaultRoute(netlink.FAMILY_V4) {
		return "this host has only IPv6, and the cluster's network would have no way out"
	}
	return ""
}

// imageName is the name by which Kind runs an image. Podman assumes no registry, and there a digest displaces the tag.
func (r Runtime) imageName(image string) string {
	if r.Program != Podman {
		return image
	}
	name, digest, pinned := strings.Cut(image, "@")
	if pinned {
		folder, last := path.Split(name)
		untagged, _, _ := strings.Cut(last, ":")
		image = folder + untagged + "@" + digest
	}
	switch first, _, nested := strings.Cut(name, "/"); {
	case !nested:
		return "docker.io/library/" + image
	case first == "localhost" || strings.ContainsAny(first, ".:"):
		return image
	default:
		return "docker.io/" + image
	}
}
