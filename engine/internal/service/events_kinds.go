package service

import (
	"math"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
)

// everything is a limit that no list reaches.
const everything = math.MaxInt32

func (v *view) mirrorSandboxes() kind {
	return &mirror[engine.Sandbox]{
		send:   v.send,
		key:    func(s engine.Sandbox) string { return string(s.ID) },
		change: func(s *engine.Sandbox) engine.Change { return engine.Change{Type: engine.ChangeSandbox, Sandbox: s} },
		list: func() ([]engine.Sandbox, error) {
			found, err := v.Store.Sandboxes(v.ctx, v.caller.Org, store.SandboxQuery{Limit: everything})
			return shown(found, publicSandbox), err
		},
		get: func(id string) (engine.Sandbox, error) {
			found, err := v.Store.Sandbox(v.ctx, v.caller.Org, engine.SandboxID(id))
			return found.Sandbox, err
		},
	}
}

func (v *view) mirrorSnapshots() kind {
	return &mirror[engine.Snapshot]{
		send:   v.send,
		key:    func(s engine.Snapshot) string { return string(s.ID) },
		change: func(s *engine.Snapshot) engine.Change { return engine.Change{Type: engine.ChangeSnapshot, Snapshot: s} },
		list: func() ([]engine.Snapshot, error) {
			found, err := v.Store.Snapshots(v.ctx, v.caller.Org, store.SnapshotQuery{Checkpoints: new(false), Limit: everything})
			return shown(found, publicSnapshot), err
		},
		get: func(id string) (engine.Snapshot, error) {
			found, err := v.Store.Snapshot(v.ctx, v.caller.Org, id)
			if found.Checkpoint != nil {
				return engine.Snapshot{}, problem.NoSuch("snapshot", id)
			}
			return found.Snapshot, err
		},
	}
}

func (v *view) mirrorVolumes() kind {
	return &mirror[engine.Volume]{
		send: v.send,
		key:  func(volume engine.Volume) string { return string(volume.ID) },
		change: func(volume *engine.Volume) engine.Change {
			return engine.Change{Type: engine.ChangeVolume, Volume: volume}
		},
		list: func() ([]engine.Volume, error) {
			found, err := v.Store.Volumes(v.ctx, v.caller.Org, store.VolumeQuery{Limit: everything})
			return shown(found, publicVolume), err
		},
		get: func(id string) (engine.Volume, error) {
			found, err := v.Store.Volume(v.ctx, v.caller.Org, id)
			return found.Volume, err
		},
	}
}

func (v *view) mirrorBuilds() kind {
	return &mirror[engine.Build]{
		send:   v.send,
		key:    func(b engine.Build) string { return string(b.ID) },
		change: func(b *engine.Build) engine.Change { return engine.Change{Type: engine.ChangeBuild, Build: b} },
		list: func() ([]engine.Build, error) {
			found, err := v.Store.Builds(v.ctx, v.caller.Org, store.BuildQuery{Limit: engine.MaxPageSize})
			return shown(found, publicBuild), err
		},
		get: func(id string) (engine.Build, error) {
			found, err := v.Store.Build(v.ctx, v.caller.Org, engine.BuildID(id))
			return found.Build, err
		},
	}
}

func (v *view) mirrorTemplates() kind {
	return &mirror[engine.Template]{
		send:   v.send,
		key:    func(t engine.Template) string { return t.Name + ":" + t.Tag },
		change: func(t *engine.Template) engine.Change { return engine.Change{Type: engine.ChangeTemplate, Template: t} },
		list: func() ([]engine.Template, error) {
			return v.Store.Templates(v.ctx, v.caller.Org, engine.TemplateRef{}, everything)
		},
	}
}

func (v *view) mirrorSecrets() kind {
	return &mirror[engine.Secret]{
		send:   v.send,
		key:    func(s engine.Secret) string { return s.Name + " " + string(s.Scope) },
		change: func(s *engine.Secret) engine.Change { return engine.Change{Type: engine.ChangeSecret, Secret: s} },
		list:   func() ([]engine.Secret, error) { return v.Store.Secrets(v.ctx, v.caller.Org, v.caller.Owner.User) },
	}
}
