package sandboxes

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/e2b/volumes"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/lib/retry"
)

type newSandbox struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *seconds          `json:"timeout"`
	CPUCount        int               `json:"cpuCount"`
	MemoryMB        int               `json:"memoryMB"`
	Metadata        engine.Metadata   `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	VolumeMounts    []volumeMount     `json:"volumeMounts"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         newNetwork        `json:"network"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	// Secure changes nothing, here as at E2B: every sandbox needs its token.
	Secure bool `json:"secure"`

	PausedRetention given `json:"pausedRetentionSeconds"`
	MCP             given `json:"mcp"`
	IAM             given `json:"iam"`
}

func (n newSandbox) unsupported() error {
	return cmp.Or(
		refuseIf(n.MCP, "mcp (E2B's gateway of MCP servers)"),
		refuseIf(n.IAM, "iam (workload identity)"),
		refuseIf(n.PausedRetention, pausedRetention),
		refuseIf(n.AutoResume.Enabled && off(n.AutoPauseMemory), "autoResume with autoPauseMemory: false (nor does E2B)"),
		n.Network.unsupported(),
	)
}

// translate returns the native request, but for its origin.
func (n newSandbox) translate(defaultTimeout seconds) (engine.CreateSandbox, edge.Settings, error) {
	timeout := n.Timeout.or(defaultTimeout)
	settings := edge.Settings{
		AutoPause: n.AutoPause, AutoResume: n.AutoResume.Enabled, Timeout: max(timeout, leastAfterResume).duration(),
		AutoPauseReboots: n.AutoPause && off(n.AutoPauseMemory),
		PublicTraffic:    !off(n.Network.AllowPublicTraffic), MaskRequestHost: n.Network.MaskRequestHost,
		Egress: edge.Egress{Allow: n.Network.AllowOut, Deny: n.Network.DenyOut, Internet: n.Internet},
	}
	create := engine.CreateSandbox{
		Env: n.EnvVars, Metadata: n.Metadata, Resources: engine.Resources{VCPU: n.CPUCount, MemoryMiB: n.MemoryMB},
		IdleTimeout: new(engine.Duration(0)), Deadline: sandbox{Settings: settings}.deadlineIn(timeout), Annotations: settings.Annotations(),
	}
	for _, mount := range n.VolumeMounts {
		create.Volumes = append(create.Volumes, engine.VolumeMount{Volume: mount.Name, Path: mount.Path})
	}
	network, err := policyOf(settings.Egress)
	// The SDKs say that the internet is allowed when their user has said nothing, which must not lift a template's policy.
	if len(settings.Egress.Allow)+len(settings.Egress.Deny) > 0 || off(n.Internet) {
		create.NetworkPolicy = &network
	}
	return create, settings, cmp.Or(n.unsupported(), checkMask(settings.MaskRequestHost), err, edge.CheckSize(create))
}

func (s server) create(defaultTimeout seconds) func(*edge.Call) error {
	return func(c *edge.Call) error {
		request, err := edge.Body[newSandbox](c.R)
		if err != nil {
			return err
		}
		create, settings, err := request.translate(defaultTimeout)
		if err != nil {
			return err
		}
		rules, err := request.Network.Rules.secrets()
		if err != nil {
			return err
		}
		if request.TemplateID == "" {
			return invalid("the request has no templateID: name a template, such as %s", engine.DefaultTemplate)
		}
		origin, err := builds.Resolve(c, s.Edge, request.TemplateID)
		if err := cmp.Or(err, s.releaseVolumes(c, request.VolumeMounts)); err != nil {
			return err
		}
		create.Template, create.FromSnapshot = origin.Template, origin.Snapshot
		id, err := s.launch(c, create)
		if build, pending := client.PendingBuild(err); pending {
			if err = s.awaitBuild(c, build, create.Template); err == nil {
				id, err = s.launch(c, create)
			}
		}
		if err != nil {
			return err
		}
		if len(rules) > 0 {
			if err := s.setRules(c, id, rules); err != nil {
				s.discard(c, id)
				return err
			}
		}
		named := identify(id, origin.Template)
		if origin.Template == "" {
			named.TemplateID = request.TemplateID
		}
		return c.Reply(http.StatusCreated, connection{named, s.accessTo(c, id, settings)})
	}
}

func (s server) releaseVolumes(c *edge.Call, mounts []volumeMount) error {
	if len(mounts) == 0 {
		return nil
	}
	names := make([]string, len(mounts))
	for i, mount := range mounts {
		names[i] = mount.Name
	}
	return volumes.Release(c, s.Edge, names)
}

// launch leaves no sandbox behind when it fails, so a client may retry whatever the status.
func (s server) launch(c *edge.Call, create engine.CreateSandbox) (engine.SandboxID, error) {
	ctx, cancel := outlasting(c)
	defer cancel()
	ref, err := s.Sandboxes.Create(ctx, c.Caller, create, once(c, ""))
	if err != nil {
		return "", err
	}
	return ref.SandboxID, s.awaitCreate(ctx, c, ref)
}

// awaitCreate deletes a sandbox that has failed to start, or whose client has left.
func (s server) awaitCreate(ctx context.Context, c *edge.Call, ref engine.OperationRef) error {
	err := s.Operations.Wait(ctx, c.Caller, ref)
	// A client with a key may come back for its sandbox. Nobody will learn the id of any other.
	if err == nil && c.R.Header.Get(idempotencyHeader) == "" {
		err = c.Err()
	}
	if err != nil {
		s.discard(c, ref.SandboxID)
	}
	return err
}

func (s server) discard(c *edge.Call, id engine.SandboxID) {
	ctx, cancel := outlasting(c)
	defer cancel()
	_, err := s.Sandboxes.Change(ctx, c.Caller, id, engine.OpDeleteSandbox, service.Options{})
	if err != nil && engine.CodeOf(err) != engine.CodeNotFound {
		s.Log.Warn("could not delete a sandbox that no client has", "sandbox", id, "error", err)
	}
}

// outlasting is for steps that must not stop halfway because the client has left.
func outlasting(c *edge.Call) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c), 5*time.Minute)
}

// buildPatience leaves time for a create within the 60 seconds that the SDKs wait.
const buildPatience = 45 * time.Second

func (s server) awaitBuild(c *edge.Call, id engine.BuildID, template string) error {
	deadline := time.Now().Add(buildPatience)
	build, err := s.Builds.Get(c, c.Caller, id, buildPatience)
	// The wait also ends early when the database is away.
	for !build.State.Done() && (err == nil || engine.CodeOf(err).Retryable()) && time.Now().Before(deadline) && retry.Sleep(c, time.Second) {
		build, err = s.Builds.Get(c, c.Caller, id, time.Until(deadline))
	}
	switch {
	case err != nil || build.State == engine.BuildSucceeded:
		return err
	case build.State.Done():
		return &client.BuildError{Build: build}
	}
	// After a 503 the SDKs would retry until they time out, and their user would never read this.
	return engine.Errorf(engine.CodeConflict,
		"template %s is being built for its first use, which takes a few minutes: try again when build %s has ended", template, id)
}
