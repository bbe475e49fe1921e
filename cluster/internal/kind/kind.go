// Package kind runs the engine in a Kind cluster on this host. The cluster is disposable: all that must last is in the
// home, and is mounted into the nodes.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
)

// MaxWorkers is more nodes than one host has use for.
const MaxWorkers = 16

// Mode is Kind mode for one home.
type Mode struct{ Files home.Home }

// Runtime returns the runtime that the home's nodes are in, or else one that they could be in, or why there is none.
// With allowRootPodman, root's Podman is used if the user's is rootless.
func (m Mode) Runtime(ctx context.Context, record home.Record, allowRootPodman bool) (Runtime, error) {
	if strings.Contains(m.Files.Dir, ":") {
		return Runtime{}, errors.New("the home's path has a colon, which a container's mounts cannot have")
	}
	if record.StartedInBoot == "" || record.Kind.Runtime == "" {
		return findRuntime(ctx, allowRootPodman, Docker, Podman)
	}
	// The user may have switched to another Docker daemon since.
	if err := os.Setenv("DOCKER_HOST", cmp.Or(record.Kind.Socket, os.Getenv("DOCKER_HOST"))); err != nil {
		return Runtime{}, err
	}
	return findRuntime(ctx, true, Program(record.Kind.Runtime))
}

// connect returns fs.ErrNotExist if there is no cluster.
func connect(files home.Home) (*deploy.Cluster, error) {
	kubeconfig, err := os.ReadFile(files.Kubeconfig())
	if err != nil {
		return nil, err
	}
	return deploy.Connect(kubeconfig)
}

// Components asks Kubernetes.
func (m Mode) Components(ctx context.Context, _ home.Record) ([]mode.Component, error) {
	cluster, err := connect(m.Files)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no cluster")
	} else if err != nil {
		return nil, err
	}
	return cluster.Components(ctx)
}

// Logs merges the pods' logs, which are deleted with the cluster.
func (m Mode) Logs(ctx context.Context, _ home.Record, follow bool, tail int, w io.Writer) error {
	cluster, err := connect(m.Files)
	if err != nil {
		return err
	}
	if err = cluster.Logs(ctx, follow, tail, w); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nIf the cluster is not running, `space up` recreates it", err)
	}
	return err
}
