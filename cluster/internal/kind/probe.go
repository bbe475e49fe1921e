package kind

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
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
			return "", UnsuitableError{err}
		}
	}
	image = r.Runtime.imageName(image)
	if _, err := r.nodes.run(ctx, "image", "inspect", "--format", "{{.Id}}", image); err != nil {
		r.report.Detail("pulling " + name)
		if _, err := r.nodes.run(ctx, "pull", "--quiet", image); err != nil {
			return "", UnsuitableError{fmt.Errorf("the node image %s cannot be pulled: %w", name, err)}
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
		return "", UnsuitableError{fmt.Errorf("a privileged container of %s cannot serve as a node: %w", name, err)}
	}
	return name, nil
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
