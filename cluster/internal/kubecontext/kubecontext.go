// Package kubecontext runs the engine in a Kubernetes cluster that the user has. The cluster holds the engine's secrets and
// its settings, so several homes can manage one engine.
package kubecontext

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine/lib/textfile"
)

// Mode is Kubernetes mode for one home.
type Mode struct{ Files home.Home }

// target is the home's saved description of the cluster.
type target struct {
	Kubeconfigs []string `json:"kubeconfigs"`
	Context     string   `json:"context"`
	Registry    string   `json:"registry"`
	// Settings are used if the cluster has lost its copy.
	Settings deploy.Settings `json:"settings"`
	// CA identifies this home's engine, even if the context now points elsewhere. It is empty before the first deployment.
	CA string `json:"ca,omitempty"`
	// VaultKey is used if the cluster has lost its copy. A bucket and an external database outlive the cluster, and need it.
	VaultKey string `json:"vault_key,omitempty"`
	// Halted is set from when down asks the workers to stop until up has replaced them.
	Halted bool `json:"halted,omitempty"`
}

// loadTarget returns fs.ErrNotExist if up has not got that far.
func loadTarget(files home.Home) (t target, err error) {
	data, err := os.ReadFile(files.KubernetesFile())
	if err != nil {
		return t, err
	}
	text, err := textfile.Decode(data)
	if err == nil {
		err = json.Unmarshal([]byte(text), &t)
	}
	if err != nil {
		return t, fmt.Errorf("%s is damaged (%w): delete it, and run `space up --context NAME` again", files.KubernetesFile(), err)
	}
	return t, nil
}

func (t target) save(files home.Home) error { return files.WritePrivateJSON(files.KubernetesFile(), t) }

func (t target) connect() (*deploy.Cluster, error) {
	return deploy.ConnectContext(t.Kubeconfigs, t.Context, t.Settings.Namespace)
}

func (t target) String() string {
	return fmt.Sprintf("the namespace %s of the context %q", t.Settings.Namespace, t.Context)
}

func (m Mode) connect() (*deploy.Cluster, error) {
	t, err := loadTarget(m.Files)
	if err != nil {
		return nil, err
	}
	return t.connect()
}

// Components asks Kubernetes, and reports the cluster itself if that does not answer.
func (m Mode) Components(ctx context.Context, _ home.Record) (components []mode.Component, err error) {
	cluster, err := m.connect()
	if err == nil {
		components, err = cluster.Components(ctx)
	}
	if err != nil {
		return []mode.Component{{Name: "cluster", Wanted: 1, Problem: err.Error()}}, nil
	}
	return components, nil
}

// Logs merges the pods' logs.
func (m Mode) Logs(ctx context.Context, _ home.Record, follow bool, tail int, w io.Writer) error {
	cluster, err := m.connect()
	if err != nil {
		return err
	}
	return cluster.Logs(ctx, follow, tail, w)
}

// Place names the cluster and the namespace that a purge of this home would empty, or is "" if it has deployed nothing.
func (m Mode) Place() string {
	if t, err := loadTarget(m.Files); err == nil && t.CA != "" {
		return t.String()
	}
	return ""
}
