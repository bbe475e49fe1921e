package kubecontext

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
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
		step.Step{Name: "Connect to the engine", Run: func(ctx context.Context) (string, error) {
			if err := p.awaitReachable(ctx, &record, root.Report); err != nil {
				return "", err
			}
			p.state.HasData, p.state.Secrets.PreviousVaultKey = true, ""
			return record.APIURL, p.cluster.UpdateState(ctx, p.state)
		}},
	)
	if err != nil {
		return record, err
	}
	if !strings.HasPrefix(record.APIURL, "https:") || !strings.HasPrefix(record.DataPlaneURL, "https:") ||
		strings.HasPrefix(record.E2BURL, "http:") {
		root.Report.Note("Warning: you gave the engine an http:// URL, so its token and all sandbox data " +
			"cross the network unencrypted. Have your ingress serve TLS, and give its https:// URLs.")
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
		p.state.Secrets.VaultKey = cmp.Or(p.target.VaultKey, p.state.Secrets.VaultKey)
	} else if p.state.Secrets, err = current.Secrets.Renewed(time.Now()); err != nil { // another home may have changed the vault key
		return err
	} else if p.rotate {
		p.state.Secrets = p.state.Secrets.WithNewVaultKey()
	}
	if err := write(ctx, p.state); err != nil {
		return err
	}
	p.target.CA, p.target.VaultKey = p.state.Secrets.CA.Certificate, p.state.Secrets.EffectiveVaultKey()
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
	if _, err := p.chooseAddress(ctx); err != nil {
		return err
	}
	if err := p.rollOut(ctx, report); err != nil {
		return err
	}
	// A new engine's nodes are known only now, and its certificates must name one.
	if changed, err := p.chooseAddress(ctx); err != nil || !changed {
		return err
	}
	return p.rollOut(ctx, report)
}

func (p *plan) rollOut(ctx context.Context, report step.Reporter) error {
	if err := p.cluster.Apply(ctx, p.state.Deployment()); errors.Is(err, deploy.ErrNoAccessRules) {
		report.Note("Warning: " + err.Error() + ".")
	} else if err != nil {
		return err
	}
	return p.cluster.Await(ctx, report.Detail)
}

// chooseAddress records a node for clients to reach the NodePorts on, unless the user has named one.
func (p *plan) chooseAddress(ctx context.Context) (changed bool, err error) {
	if !p.state.Settings.ServesTLS() || p.state.Settings.NodeAddress != "" {
		return false, nil
	}
	address, err := p.cluster.ChooseAddress(ctx, p.state.ChosenAddress)
	if err != nil || address == p.state.ChosenAddress {
		return false, err
	}
	p.state.ChosenAddress = address
	return true, p.cluster.UpdateState(ctx, p.state)
}
