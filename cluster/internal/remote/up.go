package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// AsRoot fills the cache. It is all that root does: the registry and the cluster are reached as the user.
var AsRoot = sudo.Job[local.Build, local.Build]{Name: "image", Work: buildImage}

func buildImage(ctx context.Context, build local.Build, report step.Reporter) (local.Build, error) {
	cache, err := assets.OpenCache(build.CacheDir)
	if err != nil {
		return build, err
	}
	if err := build.Fetch(ctx, cache, report); err != nil {
		return build, err
	}
	return build, step.Run(ctx, report, step.Step{Name: "Build the engine's image", Run: func(ctx context.Context) (string, error) {
		_, err := image.Build(ctx, cache, imageOptions(build), report.Detail)
		return "", err
	}})
}

func (p *plan) Up(ctx context.Context, record home.Record, root sudo.Caller) (home.Record, error) {
	if err := p.target.save(p.files); err != nil {
		return record, err
	}
	built, err := p.getImage(ctx, root)
	if err != nil {
		return record, err
	}
	// From here on the home is bound to this mode, so that down finds whatever is deployed.
	p.build.Remember(&record)
	if err := p.files.Save(record); err != nil {
		return record, err
	}
	err = step.Run(ctx, root.Report,
		step.Step{Name: "Push the image", Run: func(ctx context.Context) (_ string, err error) {
			p.state.Image, err = built.Push(ctx, p.target.Registry)
			return p.target.Registry, err
		}},
		step.Step{Name: "Deploy the engine", Run: func(ctx context.Context) (string, error) {
			if err := p.recordState(ctx, record.Token); err != nil {
				return "", err
			}
			return "", p.start(ctx, root.Report)
		}},
		step.Step{Name: "Reach the engine", Run: func(ctx context.Context) (string, error) {
			if err := p.reach(ctx, &record, root.Report); err != nil {
				return "", err
			}
			p.state.HasData = true
			return record.APIURL, p.cluster.UpdateState(ctx, p.state)
		}},
	)
	if err != nil {
		return record, err
	}
	if !strings.HasPrefix(record.APIURL, "https:") || !strings.HasPrefix(record.DataPlaneURL, "https:") {
		root.Report.Note("Warning: the engine is reached over plain HTTP, so its token and all that sandboxes read and write cross the network " +
			"unencrypted. Put a TLS ingress in front of it, and give --api-url and --data-plane-url.")
	}
	record.StartedInBoot = local.BootID()
	return record, p.files.Save(record)
}

func (p *plan) getImage(ctx context.Context, root sudo.Caller) (image.Image, error) {
	cache, err := assets.OpenCache(p.build.CacheDir)
	if err != nil {
		return image.Image{}, err
	}
	if built, err := image.Open(cache, imageOptions(p.build)); err == nil && len(cache.Missing(assets.AssetBaseTemplate)) == 0 {
		return built, nil
	}
	if p.build, err = sudo.Call(ctx, root, "build the engine's image", AsRoot, p.build); err != nil {
		return image.Image{}, err
	}
	return image.Open(cache, imageOptions(p.build))
}

// recordState writes the settings to the cluster, with new secrets only if it has none.
func (p *plan) recordState(ctx context.Context, token string) error {
	current, err := p.cluster.State(ctx)
	if err != nil {
		return err
	} else if current.Secrets.CA != p.state.Secrets.CA {
		return fmt.Errorf("%s has changed since this command started: run `space up` again", p.target)
	}
	write := p.cluster.UpdateState
	if p.state.Settings = p.target.Settings; p.state.Secrets.IsZero() {
		write, p.state.AdminToken = p.cluster.CreateState, token
		if p.state.Secrets, err = deploy.NewSecrets(); err != nil {
			return err
		}
	}
	if err := write(ctx, p.state); err != nil {
		return err
	}
	p.target.CA = p.state.Secrets.CA.Certificate
	return p.target.save(p.files)
}

// start applies the state, and waits for its pods.
func (p *plan) start(ctx context.Context, report step.Reporter) error {
	if p.target.Halted {
		if err := p.cluster.RestartWorkers(ctx); err != nil {
			return err
		}
		p.target.Halted = false
		if err := p.target.save(p.files); err != nil {
			return err
		}
	}
	if err := p.cluster.Apply(ctx, p.state.Deployment()); err != nil {
		return err
	}
	return p.cluster.Await(ctx, report.Detail)
}

// reachPatience allows for a new load balancer.
const reachPatience = 5 * time.Minute

// reach puts the engine's URLs and token in the record, and waits until they work from this host.
func (p *plan) reach(ctx context.Context, record *home.Record, report step.Reporter) (err error) {
	if err := p.locate(ctx, record); err != nil {
		return err
	}
	deadline := time.Now().Add(reachPatience)
	return step.Poll(ctx, time.Second/2, func() (bool, error) {
		err := serving(ctx, record.Connection())
		if err != nil && time.Now().After(deadline) {
			return false, fmt.Errorf("the engine's pods are ready, but %w\nIf this host cannot reach that address, route to the services "+
				"space-api and space-dataplane, and run `space up --api-url URL --data-plane-url URL`", err)
		} else if err != nil {
			report.Detail(err.Error())
		}
		return err == nil, nil
	})
}

func (p *plan) locate(ctx context.Context, record *home.Record) (err error) {
	record.Token, record.APIURL, record.DataPlaneURL = p.state.AdminToken, p.state.Settings.APIURL, p.state.Settings.DataPlaneURL
	if record.APIURL != "" {
		return nil
	}
	if record.APIURL, err = p.cluster.NodePortURL(ctx, deploy.API); err != nil {
		return err
	}
	record.DataPlaneURL, err = p.cluster.NodePortURL(ctx, deploy.DataPlane)
	return err
}

func serving(ctx context.Context, connection client.Config) error {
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
	if !slices.ContainsFunc(status.Nodes, func(node engine.Node) bool { return node.Ready }) {
		return fmt.Errorf("no worker has registered at %s", connection.APIURL)
	}
	if !local.Healthy(ctx, connection.DataPlaneURL) {
		return fmt.Errorf("the data plane at %s does not answer", connection.DataPlaneURL)
	}
	return nil
}
