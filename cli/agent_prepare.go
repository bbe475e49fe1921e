package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/space/cli/internal/agent"
	"example.com/space/cli/internal/console"
	"example.com/space/engine"
)

// agentAnnotation holds an agentNote.
const agentAnnotation = "agent"

// agentNote is about the agents that a sandbox has been prepared for.
type agentNote struct {
	Names []agent.Name `json:"names"`
	Home  string       `json:"home"`
	// Logins are absolute paths.
	Logins []string `json:"logins"`
	Hosts  []string `json:"hosts"`
}

func (r *agentRun) announceDownload(p agent.Package) {
	r.app.Noticef("Downloading %s@%s.", p.Name, p.Version)
}

func (r *agentRun) deliver(ctx context.Context, to sandbox) (bool, error) {
	return r.agent.Deliver(ctx, to.api.Files(to.id), r.cache, r.announceDownload)
}

// keys returns the agent's secrets. If there is none, it offers to store one from the environment.
func (r *agentRun) keys() (keys []engine.Secret, err error) {
	api, err := r.app.client()
	if err != nil || r.options.noKey {
		return nil, err
	}
	secrets, err := api.Secrets(r.ctx)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(secrets, func(s engine.Secret) bool {
		return !slices.Contains(r.agent.Keys, s.Name) || s.Scope != engine.ScopeOrg && s.Scope != engine.ScopeUser
	})
	found := slices.IndexFunc(r.agent.Keys, func(name string) bool { return os.Getenv(name) != "" })
	if len(keys) > 0 || found < 0 {
		return keys, nil
	}
	name := r.agent.Keys[found]
	question := fmt.Sprintf("Store your %s as a secret, for %s? The sandbox gets only a placeholder. (--no-key runs without it.)", name, r.agent.Title)
	if err := r.app.Confirm(r.ctx, question, r.options.yes); errors.Is(err, console.ErrDeclined) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := api.SetSecret(r.ctx, name, engine.SetSecret{Value: strings.TrimSpace(os.Getenv(name)), Scope: engine.ScopeUser})
	return []engine.Secret{stored}, err
}

// prepare gives the sandbox all that the agent needs to start. Its hosts are allowed once, so that a later change holds.
func (r *agentRun) prepare(keys []engine.Secret) (err error) {
	if _, err := r.deliver(r.ctx, r.sandbox); err != nil {
		return err
	}
	note, _ := noteIn[agentNote](r.details, agentAnnotation)
	if note.Home == "" {
		if note.Home, err = r.guestHome(); err != nil {
			return err
		}
	}
	if !slices.Contains(note.Names, r.agent.Name) {
		if err := r.allowHosts(len(note.Names) == 0); err != nil {
			return err
		}
		note.Names, note.Hosts = append(note.Names, r.agent.Name), append(note.Hosts, r.agent.Hosts...)
		for _, name := range r.agent.Logins {
			note.Logins = append(note.Logins, path.Join(note.Home, name))
		}
	}
	var names []string
	for _, key := range keys {
		names = append(names, key.Name)
		for _, host := range key.Hosts {
			note.Hosts = append(note.Hosts, host.Domain)
		}
	}
	note.Hosts, names = slices.Compact(slices.Sorted(slices.Values(note.Hosts))), slices.Compact(slices.Sorted(slices.Values(names)))
	if _, err := r.api.UpdateSandbox(r.ctx, r.id, engine.UpdateSandbox{Annotations: noting(agentAnnotation, note), AddSecrets: names}); err != nil {
		return err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil //nolint:nilerr // then the user has no settings
	}
	skipped, err := r.agent.Personalize(r.ctx, r.api.Files(r.id), home, note.Home)
	for _, cause := range skipped[:min(len(skipped), 3)] {
		r.app.Noticef("space: left out of the sandbox: %v", cause)
	}
	return err
}

func (r *agentRun) guestHome() (string, error) {
	home, err := r.ask(r.ctx, `printf %.1000s "$HOME"`)
	if err == nil && !path.IsAbs(home) {
		err = errors.New("the sandbox's user has no home folder: set HOME in the project's env")
	}
	return home, err
}

func (r *agentRun) allowHosts(firstAgent bool) error {
	hosts, err := r.agent.Destinations()
	if err != nil {
		return err
	}
	if project, _ := noteIn[projectNote](r.details, projectAnnotation); firstAgent && project.DefaultNetwork {
		policy, err := r.api.Network(r.ctx, r.id)
		if err != nil {
			return err
		} else if policy.Egress.DefaultAction == engine.NetworkAllow {
			policy.Egress.DefaultAction, policy.Egress.Packages = engine.NetworkDeny, true
			if _, err := r.api.SetNetwork(r.ctx, r.id, policy); err != nil {
				return err
			}
			r.app.Noticef("%s can now reach only the agent's hosts and the package mirrors. For the internet: space net set %[1]s --net open", r.label)
		}
	}
	if len(hosts) > 0 {
		_, err = r.api.ChangeNetwork(r.ctx, r.id, engine.ChangeNetwork{Allow: hosts})
	}
	return err
}
