package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// bareVMM starts the floor program on the engine's own snapshot. It answers once its VMs are gone.
func (r *rig) bareVMM(ctx context.Context, name string, count int) (contender, error) {
	base, err := r.api.Template(ctx, template)
	if err != nil {
		return contender{}, err
	}
	cmd := exec.Command(r.Floor, "--pool", r.poolDir(), "--user", base.Manifest.Config.User, "--workdir", base.Manifest.Config.Workdir)
	cmd.Stderr = r.Progress
	requests, inErr := cmd.StdinPipe()
	printed, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return contender{}, err
	}
	if err := cmd.Start(); err != nil {
		return contender{}, fmt.Errorf("%w: run `make bench`, which builds the floor program", err)
	}
	r.atEnd(func() error {
		requests.Close()
		_ = cmd.Wait() // a failure has shown in a sample
		return nil
	})
	answers := json.NewDecoder(printed)
	return contender{name: name, take: func(context.Context) (sample, error) {
		var answer struct {
			Exited time.Duration `json:"exited_ns"`
		}
		_, err := fmt.Fprintln(requests, count)
		if err := errors.Join(err, answers.Decode(&answer)); err != nil {
			return sample{}, fmt.Errorf("%s gave no sample: %w", r.Floor, err)
		}
		return sample{took: answer.Exited}, nil
	}}, nil
}
