package kubecontext

import (
	"context"
	"fmt"
	"time"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// connectTimeout allows for a new load balancer.
const connectTimeout = 5 * time.Minute

// awaitReachable puts the engine's URLs and token in the record, and waits until they work from this host.
func (p *plan) awaitReachable(ctx context.Context, record *home.Record, report step.Reporter) (err error) {
	if err := p.recordEndpoints(ctx, record); err != nil {
		return err
	}
	components, err := p.cluster.Components(ctx)
	if err != nil {
		return err
	}
	workers := &workerReports{wanted: 1}
	for _, component := range components {
		if component.Name == string(deploy.Worker) {
			workers.wanted = component.Wanted
		}
	}
	deadline := time.Now().Add(connectTimeout)
	return step.Poll(ctx, time.Second/2, func() (bool, error) {
		err := serving(ctx, record.Connection(), workers)
		if err != nil && time.Now().After(deadline) {
			return false, fmt.Errorf("the engine's pods are ready, but %w\n"+
				"If this host cannot reach that address, give another node address with "+
				"`space up --node-address IP`. Or route to the services space-api and space-dataplane, "+
				"and run `space up --api-url URL --data-plane-url URL`", err)
		} else if err != nil {
			report.Detail(err.Error())
		}
		return err == nil, nil
	})
}

func (p *plan) recordEndpoints(ctx context.Context, record *home.Record) (err error) {
	record.Token, record.APIURL, record.DataPlaneURL = p.state.AdminToken, p.state.Settings.APIURL, p.state.Settings.DataPlaneURL
	record.E2BURL, record.CA = p.state.Settings.E2BURL, ""
	if record.APIURL != "" {
		return nil
	}
	settings := p.state.Deployment()
	if record.APIURL, err = p.cluster.NodePortURL(ctx, settings.NodeAddress, deploy.API, deploy.HTTPPort); err != nil {
		return err
	}
	if record.E2BURL == "" {
		if record.E2BURL, err = p.cluster.NodePortURL(ctx, settings.NodeAddress, deploy.API, deploy.E2BPort); err != nil {
			return err
		}
	}
	if record.DataPlaneURL, err = p.cluster.NodePortURL(ctx, settings.NodeAddress, deploy.DataPlane, deploy.HTTPPort); err != nil {
		return err
	}
	record.CA, err = settings.ListenerCA()
	return err
}

func serving(ctx context.Context, connection client.Config, workers *workerReports) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	api, err := client.New(connection)
	if err != nil {
		return err
	}
	status, err := api.Status(ctx)
	if err != nil {
		return fmt.Errorf("the API at %s does not answer: %w", connection.APIURL, err)
	}
	if present := workers.present(status.Nodes); present < workers.wanted {
		return fmt.Errorf("%d of %d workers have registered", present, workers.wanted)
	}
	if !local.Healthy(ctx, connection.DataPlaneURL, connection.CA) {
		return fmt.Errorf("the data plane at %s does not answer", connection.DataPlaneURL)
	}
	return nil
}

// workerReports waits for a new report from each worker, since the database keeps those of deleted pods. It
// compares the engine's times only with each other: this host's clock may differ.
type workerReports struct {
	wanted int
	first  map[engine.WorkerID]time.Time
}

func (r *workerReports) present(nodes []engine.Node) (count int) {
	if r.first == nil {
		r.first = map[engine.WorkerID]time.Time{}
		for _, node := range nodes {
			r.first[node.ID] = node.LastSeen
		}
	}
	for _, node := range nodes {
		if node.Ready && node.LastSeen.After(r.first[node.ID]) {
			count++
		}
	}
	return count
}
