package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/buildvm"
)

const (
	historyFile = "/dev/pipes/history"
	// startShell prefers bash, since dash has no history.
	startShell = `if command -v bash >/dev/null; then exec bash; fi; exec sh`
)

// FailedState is the files and settings that a step failed with.
type FailedState struct {
	stage *stageRun
	files layer
	run   dockerfile.Run
	// command is what the user would type to repeat the step, if it is a command.
	command string
}

// saveFailedState keeps what a failed step wrote, or else the files from before it.
func (s *stageRun) saveFailedState(ctx context.Context, at position, before layer) *FailedState {
	step := s.step(at)
	state := &FailedState{stage: s, files: before, run: step.Environment}
	if step.Run != nil {
		state.run, state.command = *step.Run, typed(step.Run.Command)
	}
	if after := (layer{id: newLayerID(), path: s.cache.scratchPath()}); s.vm != nil && s.vm.holds == before.id && s.vm.Checkpoint(ctx, after.path) == nil {
		state.files = after
	}
	return state
}

// stateOfImage is the state of a command that failed in the finished image.
func (b *build) stateOfImage(command string) *FailedState {
	last := b.runs[len(b.runs)-1]
	config := b.stages[last.index].Config
	run := dockerfile.Run{Env: config.Env, User: config.User, Cwd: config.Workdir}
	return &FailedState{stage: last, files: last.result, run: run, command: command}
}

// typed undoes the shell form.
func typed(command []string) string {
	if len(command) == 3 && slices.Equal(command[:2], []string{"/bin/sh", "-c"}) {
		return strings.TrimSpace(command[2])
	}
	return shellescape.QuoteCommand(command)
}

// Shell starts a VM in the state, and calls use with a command that is a shell there. The shell's changes are discarded.
func (f *FailedState) Shell(ctx context.Context, client Client, use func(*guestapi.Client, engine.CreateCommand) error) error {
	s := &stageRun{build: f.stage.build, index: f.stage.index, mountsKey: f.stage.mountsKey, client: client}
	if err := s.startVM(ctx, f.files, drivesOf(dockerfile.Step{Run: &f.run})); err != nil {
		return err
	}
	defer s.vm.release()
	request := s.runOf(f.run, &reporter{})
	history := f.command + "\n"
	if strings.Contains(f.command, "\n") { // bash reads the lines after a timestamp as one entry
		history, request.Env["HISTTIMEFORMAT"] = "#1\n"+history, ""
	}
	request.Command, request.Env["HISTFILE"] = []string{"/bin/sh", "-c", startShell}, historyFile
	request.Mounts = append(request.Mounts, buildvm.Mount{Kind: buildvm.MountMemory, Target: historyFile, Content: []byte(history), Mode: 0o666})
	_, err := s.vm.Step(ctx, request, use)
	return errors.Join(err, s.vm.Close())
}
