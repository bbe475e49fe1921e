package builds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/workerapi"
)

// supplyPatience is how long a start waits for its files to reach the worker. The SDKs give a request a minute.
const supplyPatience = 20 * time.Second

type startRequest struct {
	FromImage         string         `json:"fromImage"`
	FromTemplate      string         `json:"fromTemplate"`
	FromImageRegistry *registryLogin `json:"fromImageRegistry"`
	Force             bool           `json:"force"`
	Steps             []step         `json:"steps"`
	StartCmd          string         `json:"startCmd"`
	ReadyCmd          string         `json:"readyCmd"`
}

// stepError is a failure that one step is to blame for.
type stepError struct {
	step stepName
	err  error
}

func (e *stepError) Error() string { return "step " + string(e.step) + ": " + e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

// start reports a step's mistake through the build's status, from which the SDKs find the caller's line.
func (s server) start(c *edge.Call) error {
	in, err := edge.Body[startRequest](c.R)
	if err != nil {
		return err
	}
	login, err := in.FromImageRegistry.credential()
	if err != nil {
		return err
	}
	r, err := s.recordInPath(c)
	if err != nil {
		return err
	}
	if r.started() {
		return errStarted(r)
	}
	// From here on the build goes ahead even if the client leaves.
	lasting := *c
	lasting.Context = context.WithoutCancel(c.Context)
	build, placements, err := s.createNative(&lasting, &r, in)
	if blamed, ok := errors.AsType[*stepError](err); ok {
		r.Failure = &reason{Step: blamed.step, Message: blamed.Error()}
	} else if err != nil {
		return err
	}
	if err := s.save(&lasting, &r); err != nil {
		s.cancel(&lasting, r)
		return err
	}
	if r.Failure == nil {
		supplied := make(chan struct{})
		go func() {
			defer close(supplied)
			if err := s.supply(&lasting, build, placements, login); err != nil {
				s.abandon(&lasting, r, err)
			}
		}()
		select {
		case <-supplied:
		case <-time.After(supplyPatience):
		}
	}
	c.W.WriteHeader(http.StatusAccepted)
	return nil
}

func (s server) archives(c *edge.Call) archives {
	return func(hash string) (io.ReadCloser, error) { return s.openUpload(c, hash) }
}

// createNative notes the native build in r.
func (s server) createNative(c *edge.Call, r *record, in startRequest) (engine.Build, []placement, error) {
	from, diskMiB, err := s.baseOf(c, in, r.Name)
	if err != nil {
		return engine.Build{}, nil, &stepError{baseStep, err}
	}
	recipe, err := translate(from, in.Steps, s.archives(c))
	if err != nil {
		return engine.Build{}, nil, err
	}
	create := r.create()
	create.Dockerfile, create.Args, create.Start, create.Ready = recipe.dockerfile(), recipe.args, in.StartCmd, in.ReadyCmd
	create.NoCache, create.Pull, create.NoCacheFrom, create.NoWorkdir = in.Force, in.Force, recipe.forcedFrom, recipe.noWorkdir
	if r.FreeDiskMiB > 0 {
		// The steps are taken to fit the usual disk.
		create.Resources.DiskMiB = max(diskMiB, engine.Runtime{}.DefaultResources().DiskMiB) + r.FreeDiskMiB
	}
	if err := edge.CheckSize(create); err != nil {
		return engine.Build{}, nil, err
	}
	build, err := s.Builds.Create(c, c.Caller, create, service.Key{})
	if stock, pending := client.PendingBuild(err); pending {
		return build, nil, engine.Errorf(engine.CodeConflict,
			"template %s is being built for its first use: build again when `space template logs %s` has ended",
			from.from, stock)
	}
	if mistake, ok := errors.AsType[*dockerfile.LineError](err); ok {
		err = &stepError{recipe.outline.at(mistake.Line).Step, invalid("%s", mistake.Problem)}
	}
	if err != nil {
		return build, nil, err
	}
	r.Native, r.Outline = build.ID, recipe.outline
	return build, recipe.placements, nil
}

// supply starts a waiting build. If this process ends meanwhile, the worker gives the build up.
func (s server) supply(c *edge.Call, build engine.Build, placements []placement, login engine.RegistryCredential) (err error) {
	defer func() { // This runs outside the request's goroutine, where a panic over a user's archive would end the engine.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if len(placements) > 0 {
		written := make(chan error, 1)
		files := piped(func(w io.Writer) error {
			err := s.archives(c).writeContext(w, placements)
			written <- err
			return err
		})
		defer files.Close()
		_, err := s.Builds.Upload(c, c.Caller, workerapi.UploadTarget{Build: build.ID, Kind: workerapi.UploadContext}, files)
		files.Close()
		// The writer knows more than the worker, which only saw a short upload.
		if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
			return cause
		}
		if err != nil {
			return err
		}
	}
	var start engine.StartBuild
	if login != (engine.RegistryCredential{}) && len(build.Needs.Registries) > 0 {
		login.Registry = build.Needs.Registries[0]
		start.Credentials = []engine.RegistryCredential{login}
	}
	if err := edge.CheckSize(start); err != nil {
		return err
	}
	_, err = s.Builds.Start(c, c.Caller, build.ID, start)
	return err
}

func (s server) abandon(c *edge.Call, r record, cause error) {
	r.Failure = &reason{Step: baseStep, Message: cause.Error()}
	if blamed, ok := errors.AsType[*stepError](cause); ok {
		r.Failure.Step = blamed.step
	}
	if err := s.save(c, &r); err != nil {
		s.Log.Warn("could not record why an E2B build did not start", "build", r.Native, "cause", cause, "error", err)
	}
	s.cancel(c, r)
}

func (s server) cancel(c *edge.Call, r record) {
	if r.Native == "" {
		return
	}
	if _, err := s.Builds.Cancel(c, c.Caller, r.Native); err != nil {
		s.Log.Warn("could not cancel a build; its worker will give it up", "build", r.Native, "error", err)
	}
}
