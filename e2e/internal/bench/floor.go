package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// floor is the running vmbench program, whose main.go lists the requests that it takes.
type floor struct {
	requests io.Writer
	answers  *json.Decoder
}

// startFloor starts vmbench once, on the engine's own boot snapshot. Later in a run, the engine has several.
func (r *rig) startFloor(ctx context.Context) error {
	if r.floor != nil {
		return nil
	}
	base, err := r.api.Template(ctx, template)
	if err != nil {
		return err
	}
	cmd := exec.Command(r.Floor, "--pool", r.poolDir(), "--user", base.Manifest.Config.User, "--workdir", base.Manifest.Config.Workdir)
	cmd.Stderr = r.Progress
	requests, inErr := cmd.StdinPipe()
	printed, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: run `make bench`, which builds the floor program", err)
	}
	r.atEnd(func() error {
		requests.Close()
		_ = cmd.Wait() // a failure has shown in a sample
		return nil
	})
	r.floor = &floor{requests: requests, answers: json.NewDecoder(printed)}
	return nil
}

func (f *floor) ask(request string) (sample, error) {
	var answer struct {
		Exited time.Duration `json:"exited_ns"`
	}
	_, err := fmt.Fprintln(f.requests, request)
	if err := errors.Join(err, f.answers.Decode(&answer)); err != nil {
		return sample{}, fmt.Errorf("the floor program gave no answer to %q: %w", request, err)
	}
	return sample{took: answer.Exited}, nil
}

// hold adds a bare VM that has run true. It stays until rig.tidy.
func (f *floor) hold(context.Context) error {
	_, err := f.ask("hold")
	return err
}

func (r *rig) bare(name, request string) contender {
	return contender{name: name, take: func(context.Context) (sample, error) { return r.floor.ask(request) }}
}

// bareVMM restores VMs at once, and answers once they are gone.
func (r *rig) bareVMM(ctx context.Context, name string, count int) (contender, error) {
	return r.bare(name, fmt.Sprint("restore ", count)), r.startFloor(ctx)
}
