package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const (
	clusterTimeout = 30 * time.Second
	workersTimeout = 5 * time.Minute
	workersPoll    = 200 * time.Millisecond
)

func (r *run) up(ctx context.Context) (err error) {
	if r.cache, err = assets.OpenCache(r.Start.CacheDir); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A new cluster is made while the image is built. One that works is left alone until there is an image.
	var finishCluster step.Step
	alive := r.clusterAlive(ctx)
	if !alive {
		if finishCluster, err = r.replaceCluster(ctx); err != nil {
			return err
		}
	}
	engineImage, err := r.buildImage(ctx)
	if err != nil {
		return err
	}
	if finishCluster.Skip = alive && r.Record.Kind.Topology == r.Start.topology(); alive && !finishCluster.Skip {
		r.report.Note("Changing the workers, node image, ports or VMM requires a new cluster. " +
			"Sandboxes are suspended in the meantime, and lose their processes if the VMM changes.")
		if finishCluster, err = r.replaceCluster(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	return step.Run(ctx, r.report,
		finishCluster,
		step.Step{Name: "Load the image into the nodes", Run: func(ctx context.Context) (string, error) {
			return "", r.nodes.load(ctx, engineImage)
		}},
		step.Step{Name: "Deploy the engine", Run: func(ctx context.Context) (string, error) { return r.deploy(ctx, engineImage.Tag) }},
		step.Step{Name: "Wait for the workers", Run: func(ctx context.Context) (string, error) {
			if finishCluster.Skip { // the pods that were replaced may have reported since
				began = time.Now()
			}
			return r.awaitWorkers(ctx, began)
		}},
	)
}

func (r *run) clusterAlive(ctx context.Context) bool {
	cluster, err := connect(r.Home)
	if err != nil || !r.nodes.intact(ctx, r.Record.Kind.Nodes) {
		return false
	}
	// Replacing the cluster interrupts the sandboxes, so a busy one gets time to answer.
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	return step.Poll(ctx, time.Second, func() (bool, error) {
		_, err := cluster.Components(ctx)
		return err == nil, nil
	}) == nil
}

func (r *run) buildImage(ctx context.Context) (built image.Image, err error) {
	if os.Geteuid() != 0 { // the plan found it built
		return image.Open(r.cache, r.Start.imageOptions())
	}
	if err := r.Start.Fetch(ctx, r.cache, r.report); err != nil {
		return built, err
	}
	err = step.Run(ctx, r.report, step.Step{Name: "Build the engine's image", Run: func(ctx context.Context) (string, error) {
		if built, err = image.Open(r.cache, r.Start.imageOptions()); err == nil {
			return "cached", nil
		}
		built, err = image.Build(ctx, r.cache, r.Start.imageOptions(), r.report.Detail)
		return "", err
	}})
	return built, err
}

// replaceCluster removes what there is of a cluster, and starts to make one. The step that it returns waits for that.
func (r *run) replaceCluster(ctx context.Context) (finish step.Step, err error) {
	if err := step.Run(ctx, r.report, step.Step{Name: "Get the node image", Run: r.getNodeImage}); err != nil {
		return finish, err
	}
	if err := r.removeCluster(ctx); err != nil {
		return finish, err
	}
	if err := makeFolders(r.Home, r.Start.Workers); err != nil {
		return finish, err
	}
	// The record is saved first, so that `space down` looks for nodes even if this fails.
	before := r.Record
	err = r.save(func(record *home.Record) {
		record.StartedInBoot, record.Kind.Runtime, record.Kind.Socket = local.BootID(), string(r.Runtime.Program), r.Runtime.Socket
	})
	if err != nil {
		return finish, err
	}
	var (
		made    madeCluster
		watched atomic.Bool
		done    = make(chan error, 1)
	)
	go func() {
		var err error
		made, err = r.makeCluster(ctx, func(detail string) {
			if watched.Load() {
				r.report.Detail(detail)
			}
		})
		done <- err
	}()
	return step.Step{Name: "Create the cluster", Run: func(context.Context) (string, error) {
		watched.Store(true)
		if err := <-done; err != nil && before.Unused() && ctx.Err() == nil {
			return "", r.abandon(ctx, before, err)
		} else if err != nil {
			return "", fmt.Errorf("%w\nRun `space doctor` to check this host, then `space up` again", err)
		}
		return r.nodes.name, r.rememberCluster(made)
	}}, nil
}

type madeCluster struct {
	ports      ports
	kubeconfig []byte
	stamp      string
	// host is the first address of the nodes' network, which the runtime gives to its bridge.
	host string
}

// makeCluster tries twice: a port can be taken after it was chosen, and an interrupted up can leave a node just late
// enough to be missed.
func (r *run) makeCluster(ctx context.Context, progress func(string)) (made madeCluster, err error) {
	for range 2 {
		var addresses subnets
		if addresses, err = r.nodes.createNetwork(ctx); err == nil {
			made.ports, err = choosePorts(r.Record.APIURL, r.Record.DataPlaneURL, r.Record.E2BURL)
		}
		if err == nil {
			made.kubeconfig, err = r.nodes.create(ctx,
				clusterConfig(r.Home, r.Start.Workers, r.Start.nodeImage(), addresses, made.ports), progress)
		}
		if err == nil {
			made.host = addresses.nodes.Addr().Next().String()
			made.stamp, err = r.nodes.stamp(ctx)
			return made, err
		}
		if r.nodes.delete(ctx) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return made, ctx.Err()
	}
	return made, fmt.Errorf("the cluster does not start: %w", err)
}

// abandon undoes a home's first cluster, which has failed, so that another mode can take the home.
func (r *run) abandon(ctx context.Context, unused home.Record, cause error) error {
	err := errors.Join(r.nodes.delete(ctx), r.nodes.deleteNetwork(ctx))
	if err == nil {
		err = os.RemoveAll(r.Home.EngineDir())
	}
	if err == nil {
		err = r.save(func(record *home.Record) { *record = unused })
	}
	if err != nil {
		return errors.Join(cause, err)
	}
	return UnsuitableError{Reason: cause.Error()}
}

func (r *run) rememberCluster(made madeCluster) error {
	if err := r.Home.WritePrivate(r.Home.Kubeconfig(), bytes.NewReader(made.kubeconfig)); err != nil {
		return err
	}
	return r.save(func(record *home.Record) {
		record.APIURL, record.DataPlaneURL = loopbackURL(made.ports.api), loopbackURL(made.ports.dataPlane)
		record.E2BURL = loopbackURL(made.ports.e2b)
		record.Kind.Workers, record.Kind.NodeImage = r.Start.Workers, r.Start.NodeImage
		record.Kind.Nodes, record.Kind.Topology, record.Kind.HostAddress = made.stamp, r.Start.topology(), made.host
	})
}

func (r *run) deploy(ctx context.Context, tag string) (result string, err error) {
	settings, err := r.Start.settings(r.Home, r.Record, tag)
	if err == nil && r.Start.changesKeys(r.Home) {
		if settings.Secrets, err = r.Start.nextKeys(settings.Secrets); err == nil {
			err = r.Home.WritePrivateJSON(r.Home.KeysFile(), settings.Secrets)
		}
	}
	if err != nil {
		return "", err
	}
	cluster, err := connect(r.Home)
	if err != nil {
		return "", err
	}
	if r.Record.Kind.Deployed != "" && r.Record.Kind.Deployed != fingerprint(settings) {
		result = "upgraded; sandboxes keep running"
	}
	err = r.save(func(record *home.Record) {
		r.Start.Remember(record)
		record.Kind.Deployed = ""
	})
	if err == nil {
		err = cluster.Apply(ctx, settings)
	}
	if err == nil {
		err = cluster.Await(ctx, r.report.Detail)
	}
	if err == nil && settings.Secrets.PreviousVaultKey != "" { // The pods keep it until they are next replaced, but it opens nothing now.
		settings.Secrets.PreviousVaultKey = ""
		err = r.Home.WritePrivateJSON(r.Home.KeysFile(), settings.Secrets)
	}
	if err != nil {
		return "", err
	}
	return result, r.save(func(record *home.Record) { record.Kind.Deployed = fingerprint(settings) })
}

// awaitWorkers waits for each worker to report after since, because the database keeps the reports of deleted pods.
func (r *run) awaitWorkers(ctx context.Context, since time.Time) (string, error) {
	lacking := ""
	waiting, cancel := context.WithTimeout(ctx, workersTimeout)
	defer cancel()
	err := step.Poll(waiting, workersPoll, func() (bool, error) {
		now := notReadyReason(waiting, r.Record, r.Start.Workers, since)
		if now != "" && now != lacking && waiting.Err() == nil {
			lacking = now
			r.report.Detail(lacking)
		}
		return now == "", nil
	})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("the engine was not ready after %v: %s\nSee `space status` and `space logs --engine`", workersTimeout, lacking)
	}
	return r.Record.APIURL, err
}

var anyTime time.Time

// notReadyReason says what keeps the engine from being used through the host's ports, or returns "".
func notReadyReason(ctx context.Context, record home.Record, workers int, since time.Time) string {
	// A node port can swallow connections until its rules are in place.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	api, err := client.New(record.Connection())
	if err != nil {
		return err.Error()
	}
	status, err := api.Status(ctx)
	if err != nil {
		return "the API does not answer at " + record.APIURL
	}
	ready := slices.DeleteFunc(status.Nodes, func(node engine.Node) bool { return !node.Ready || node.LastSeen.Before(since) })
	if len(ready) < workers {
		return fmt.Sprintf("%d of %d workers have registered", len(ready), workers)
	}
	if !local.Healthy(ctx, record.DataPlaneURL, record.CA) {
		return "the data plane does not answer at " + record.DataPlaneURL
	}
	if !local.Healthy(ctx, record.E2BURL, record.CA) {
		return "the E2B listener does not answer at " + record.E2BURL
	}
	return ""
}
