package sandboxes

import (
	"cmp"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/edge"
)

type state string

const (
	running state = "running"
	paused  state = "paused"
)

// sandbox is a native one with what E2B knows of it.
type sandbox struct {
	engine.Sandbox
	edge.Settings
}

func withSettings(native engine.Sandbox) sandbox { return sandbox{native, edge.SettingsOf(native)} }

func (b sandbox) visible() bool {
	return !b.Hidden && b.State != engine.StateDeleting && b.State != engine.StateDeleted
}

// native tells a sandbox that was made without E2B's routes, which give each a timeout.
func (b sandbox) native() bool { return b.Timeout == 0 }

// halted is a sandbox that has only its disk left.
func (b sandbox) halted() bool {
	return b.State == engine.StateStopped || b.State == engine.StateFailed
}

func (b sandbox) state() state {
	switch b.State {
	case engine.StateCreating, engine.StateStarting, engine.StateRunning, engine.StateResuming, engine.StateRestoring:
		return running
	default:
		return paused
	}
}

func (b sandbox) template() string { return *cmp.Or(b.Template, new("")) }

// never stands for the end of a sandbox without a deadline, since the SDKs insist on a time.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

func (b sandbox) end() time.Time {
	switch {
	case b.Deadline != nil:
		return b.Deadline.At
	case b.state() == paused:
		return b.UpdatedAt
	default:
		return never
	}
}

func (s server) find(c *edge.Call, text string) (sandbox, error) {
	id, err := edge.SandboxID(text)
	if err != nil {
		return sandbox{}, err
	}
	native, err := s.Sandboxes.Get(c, c.Caller, id)
	found := withSettings(native)
	if engine.CodeOf(err) == engine.CodeNotFound || err == nil && !found.visible() {
		err = engine.Errorf(engine.CodeNotFound, "sandbox %s was not found: it was killed, or its timeout has passed", edge.Shorten(id))
	}
	return found, err
}

// identity is in every description of a sandbox.
type identity struct {
	SandboxID   edge.ShortID `json:"sandboxID"`
	TemplateID  string       `json:"templateID"`
	Alias       string       `json:"alias,omitempty"`
	ClientID    string       `json:"clientID"`
	EnvdVersion string       `json:"envdVersion"`
}

func identify(id engine.SandboxID, template string) identity {
	// E2B has retired the client id, but the SDKs need the field.
	named := identity{SandboxID: edge.Shorten(id), TemplateID: builds.IDForSandbox(template), ClientID: "space", EnvdVersion: edge.EnvdVersion}
	if ref, err := engine.ParseTemplateRef(template); err == nil {
		named.Alias = ref.Name
	}
	return named
}

// access is what a client needs to reach into a sandbox.
type access struct {
	Domain       string `json:"domain"`
	EnvdToken    string `json:"envdAccessToken"`
	TrafficToken string `json:"trafficAccessToken,omitempty"`
}

func (s server) accessTo(c *edge.Call, id engine.SandboxID, settings edge.Settings) access {
	granted := access{Domain: edge.Domain(c.R), EnvdToken: s.Grant(edge.ForEnvd, edge.Shorten(id), c.Token)}
	if !settings.PublicTraffic {
		granted.TrafficToken = s.Grant(edge.ForTraffic, edge.Shorten(id), c.Token)
	}
	return granted
}

// connection answers a create, a connect or a fork.
type connection struct {
	identity
	access
}

type volumeMount struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

type summary struct {
	identity
	State        state             `json:"state"`
	CPUCount     int               `json:"cpuCount"`
	MemoryMB     int               `json:"memoryMB"`
	DiskSizeMB   int               `json:"diskSizeMB"`
	StartedAt    time.Time         `json:"startedAt"`
	EndAt        time.Time         `json:"endAt"`
	Metadata     map[string]string `json:"metadata"`
	VolumeMounts []volumeMount     `json:"volumeMounts,omitempty"`
	// The newest SDKs insist on these two, which are null without a retention.
	PausedRetention *seconds   `json:"pausedRetentionSeconds"`
	ExpiresAt       *time.Time `json:"expiresAt"`
}

func (b sandbox) summary() summary {
	described := summary{
		identity: identify(b.ID, b.template()), State: b.state(), StartedAt: b.CreatedAt, EndAt: b.end(), Metadata: map[string]string{},
		CPUCount: b.Resources.VCPU, MemoryMB: b.Resources.MemoryMiB, DiskSizeMB: b.Resources.DiskMiB,
	}
	for key, value := range b.Metadata {
		described.Metadata[key] = value.String()
	}
	for _, mount := range b.Volumes {
		described.VolumeMounts = append(described.VolumeMounts, volumeMount{Name: mount.Volume, Path: mount.Path})
	}
	return described
}

type lifecycle struct {
	AutoResume bool   `json:"autoResume"`
	OnTimeout  string `json:"onTimeout"`
}

type detail struct {
	summary
	access
	AllowInternetAccess *bool         `json:"allowInternetAccess"`
	Network             networkReport `json:"network"`
	Lifecycle           lifecycle     `json:"lifecycle"`
}

func (s server) info(c *edge.Call, b sandbox) error {
	inForce, err := s.Networks.Get(c, c.Caller, b.ID)
	if err != nil {
		return err
	}
	egress := egressOf(inForce, b.Egress)
	described := detail{
		summary: b.summary(), access: s.accessTo(c, b.ID, b.Settings), AllowInternetAccess: egress.Internet,
		Network: networkReport{AllowOut: egress.Allow, DenyOut: egress.Deny, AllowPublicTraffic: b.PublicTraffic,
			MaskRequestHost: b.MaskRequestHost},
		Lifecycle: lifecycle{AutoResume: b.AutoResume, OnTimeout: "kill"},
	}
	if b.onTimeout() != engine.IdleDelete {
		described.Lifecycle.OnTimeout = "pause"
	}
	return c.Reply(http.StatusOK, described)
}
