package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"

	"example.com/space/engine"
)

func init() {
	register("kind-up", comparison{
		title:  "From no cluster to a first command's output, with images cached",
		target: 3, kind: true, maxRounds: 3,
		contenders: func(_ context.Context, r *rig) ([]contender, error) {
			return []contender{
				{name: "space up --mode kind, then space run", take: r.upInKind},
				{name: "kind create cluster, until DNS is up", take: r.bareKind},
			}, nil
		},
	})
	register("kind-warm", comparison{
		title:  "space run -- true from a warm pool, one a second",
		target: 2, kind: true, pool: engine.DefaultPoolSize, burst: 10, pace: time.Second,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			r.beside = &rig{Options: r.Options, inKind: true, poolSize: engine.DefaultPoolSize}
			_, err := r.beside.open(ctx)
			return []contender{{name: "Kind mode", take: r.beside.notingMisses(r.beside.runTrue)}, {name: "direct mode", take: r.notingMisses(r.runTrue)}}, err
		},
	})
}

func (r *rig) upInKind(ctx context.Context) (_ sample, err error) {
	fresh := &rig{Options: r.Options, inKind: true}
	defer func() { err = errors.Join(err, fresh.close()) }()
	start := time.Now()
	if _, err := fresh.open(ctx); err != nil {
		return sample{}, err
	}
	_, err = timeProcess(fresh.space(ctx, "run", "--", "echo", "up"))
	return sample{took: time.Since(start)}, err
}

func (r *rig) bareKind(ctx context.Context) (_ sample, err error) {
	provider := cluster.NewProvider(cluster.ProviderWithDocker())
	name, kubeconfig := "bare-"+strings.ToLower(rand.Text()[:6]), filepath.Join(r.dir, "kubeconfig")
	defer func() { err = errors.Join(err, provider.Delete(name, kubeconfig)) }()
	start := time.Now()
	if err := provider.Create(name, cluster.CreateWithNodeImage(r.NodeImage), cluster.CreateWithKubeconfigPath(kubeconfig)); err != nil {
		return sample{}, err
	}
	_, err = timeProcess(exec.CommandContext(ctx, "docker", "exec", name+"-control-plane",
		"kubectl", "--namespace=kube-system", "wait", "--for=condition=Available", "--timeout=5m", "deployment/coredns"))
	return sample{took: time.Since(start)}, err
}
