package kind

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/logtail"
)

// clusterName is the same whenever a home's cluster is made, since workers are known by their nodes' names.
func clusterName(files home.Home) string { return "space-" + digest(files.Dir)[:8] }

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

const controlPlane = "control-plane"

// nodeRoles returns what Kind adds to a cluster's name to name each node.
func nodeRoles(count int) []string {
	roles := []string{controlPlane, "worker"}
	for i := 2; i < count; i++ {
		roles = append(roles, "worker"+strconv.Itoa(i))
	}
	return roles[:count]
}

// nodes is the containers of one cluster, which may not exist.
type nodes struct {
	Runtime
	name string
}

func openNodes(runtime Runtime, files home.Home) (nodes, error) {
	n := nodes{Runtime: runtime, name: clusterName(files)}
	return n, runtime.enter(n.name)
}

func (n nodes) provider(options ...cluster.ProviderOption) *cluster.Provider {
	if n.Program == Podman {
		return cluster.NewProvider(append(options, cluster.ProviderWithPodman())...)
	}
	return cluster.NewProvider(append(options, cluster.ProviderWithDocker())...)
}

func (n nodes) list(ctx context.Context) ([]string, error) {
	out, err := n.run(ctx, "ps", "--all", "--filter", "label=io.x-k8s.kind.cluster="+n.name, "--format", "{{.Names}}")
	return slices.Sorted(strings.FieldsSeq(out)), err
}

// stamp changes when a node is removed, stopped, paused or restarted, or loses its address. It is empty without nodes.
func (n nodes) stamp(ctx context.Context) (string, error) {
	names, err := n.list(ctx)
	if len(names) == 0 {
		return "", err
	}
	const format = "{{.Id}} {{.State.Status}} {{.State.StartedAt}} {{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
	out, err := n.run(ctx, append([]string{"container", "inspect", "--format", format}, names...)...)
	return digest(out)[:16], err
}

// each works on every node at once.
func (n nodes) each(ctx context.Context, work func(ctx context.Context, name string) error) error {
	names, err := n.list(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range names {
		group.Go(func() error { return work(ctx, name) })
	}
	return group.Wait()
}

// intact reports whether the nodes still have that stamp, and can run pods.
func (n nodes) intact(ctx context.Context, stamp string) bool {
	if now, err := n.stamp(ctx); err != nil || now != stamp || stamp == "" {
		return false
	}
	return n.each(ctx, func(ctx context.Context, name string) error {
		_, err := n.run(ctx, "exec", name, "sh", "-c", "systemctl is-active containerd && systemctl is-active kubelet")
		return err
	}) == nil
}

func (n nodes) controlPlaneRuns(ctx context.Context) bool {
	return n.runs(ctx, n.name+"-"+controlPlane)
}

func (n nodes) runs(ctx context.Context, name string) bool {
	status, _ := n.run(ctx, "container", "inspect", "--format", "{{.State.Status}}", name)
	return status == "running"
}

// create returns the new cluster's kubeconfig. A failure leaves its nodes behind.
func (n nodes) create(ctx context.Context, config *v1alpha4.Cluster, progress func(string)) (kubeconfig []byte, err error) {
	provider := n.provider(cluster.ProviderWithLogger(progressLogger{ctx, progress}))
	err = withScratchKubeconfig(ctx, func(path string) error {
		// Retained, so that an abandoned call cannot delete the next one's cluster.
		return provider.Create(n.name, cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithKubeconfigPath(path),
			cluster.CreateWithRetain(true))
	})
	if err == nil && n.Program == Docker {
		// Docker would start the nodes after a reboot, with other addresses. Only up starts the engine.
		err = n.each(ctx, func(ctx context.Context, name string) error {
			_, err := n.run(ctx, "update", "--restart=no", name)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	text, err := provider.KubeConfig(n.name, false)
	return []byte(text), withOutput(err)
}

// delete removes the nodes with their volumes and network. Their mounts, loop devices and cgroups end with them.
func (n nodes) delete(ctx context.Context) error {
	if err := withScratchKubeconfig(ctx, func(path string) error { return n.provider().Delete(n.name, path) }); err != nil {
		return fmt.Errorf("delete the cluster %s: %w", n.name, err)
	}
	return n.deleteNetwork(ctx)
}

// load gives the image to the nodes that lack it.
func (n nodes) load(ctx context.Context, engineImage image.Image) error {
	listed, err := n.provider().ListNodes(n.name)
	if err != nil {
		return withOutput(err)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range listed {
		group.Go(func() error {
			// Unlike `images list`, this leaves out an image whose import was cut short.
			whole, _ := n.run(ctx, "exec", node.String(), "ctr", "--namespace=k8s.io", "images", "check", "--quiet",
				"name=="+engineImage.Tag)
			if slices.Contains(strings.Fields(whole), engineImage.Tag) {
				return nil
			}
			archive, writer := io.Pipe()
			defer archive.Close()
			go func() { writer.CloseWithError(engineImage.WriteArchive(writer)) }()
			if err := interruptible(ctx, func() error { return nodeutils.LoadImageArchive(node, archive) }); err != nil {
				return fmt.Errorf("load the engine's image into %s: %w", node, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// withScratchKubeconfig keeps Kind from editing the user's kubeconfig.
func withScratchKubeconfig(ctx context.Context, call func(path string) error) error {
	dir, err := os.MkdirTemp("", "space-kind-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return interruptible(ctx, func() error { return call(filepath.Join(dir, "kubeconfig")) })
}

// interruptible makes a call into Kind, which takes no context. An interrupt leaves the call to end with this process.
func interruptible(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		if err != nil && ctx.Err() != nil { // a terminal's interrupt reaches Kind's subprocesses too
			return ctx.Err()
		}
		return withOutput(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withOutput adds what a failed subprocess of Kind printed last.
func withOutput(err error) error {
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return errors.Join(err, errors.New(strings.TrimSpace(string(logtail.Last(failed.Output, 15)))))
	}
	return err
}
