package commands

import (
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/workerapi"
)

// exitKept is how long Connect still finds a process that has ended.
const exitKept = 30 * time.Second

// target is the part of a request that names a process.
type target struct {
	Process struct {
		PID *int    `json:"pid"`
		Tag *string `json:"tag"`
	} `json:"process"`
}

func running(p engine.Process) bool { return p.State == engine.ProcessRunning && p.PID != 0 }

func endedLately(p engine.Process) bool {
	return p.PID != 0 && p.EndedAt != nil && p.ExitStatus != engine.ExitUnknown && time.Since(*p.EndedAt) < exitKept
}

// find returns the newest process in the first of the states that has one.
func (t target) find(c *connectwire.Call, states ...func(engine.Process) bool) (engine.Process, error) {
	pid, tag := t.Process.PID, t.Process.Tag
	if (pid == nil) == (tag == nil) {
		return engine.Process{}, connectwire.Errorf(connectwire.InvalidArgument, "name the process by either its pid or its tag")
	}
	processes, err := c.Worker.Processes(c, c.Sandbox.ID)
	if err != nil {
		return engine.Process{}, err
	}
	for _, inState := range states {
		for _, p := range slices.Backward(processes) {
			if inState(p) && (pid != nil && p.PID == *pid || tag != nil && p.Tag != nil && *p.Tag == *tag) {
				return p, nil
			}
		}
	}
	if pid != nil {
		return engine.Process{}, connectwire.Errorf(connectwire.NotFound, "process with pid %d not found", *pid)
	}
	return engine.Process{}, connectwire.Errorf(connectwire.NotFound, "process with tag %.80q not found", *tag)
}

func refOf(c *connectwire.Call, p engine.Process) workerapi.ProcessRef {
	return workerapi.ProcessRef{Sandbox: c.Sandbox.ID, Process: p.ID}
}

func connect(c *connectwire.Call, in target, send func(reply) error) error {
	p, err := in.find(c, running, endedLately)
	if err != nil {
		return err
	}
	output, err := c.Worker.Attach(c, workerapi.AttachRequest{ProcessRef: refOf(c, p), Live: true})
	if err != nil {
		return err
	}
	return (&relay{send: send, terminal: p.Terminal}).run(output)
}

type listReply struct {
	Processes []listed `json:"processes,omitempty"`
}

type listed struct {
	Config config  `json:"config"`
	PID    int     `json:"pid"`
	Tag    *string `json:"tag,omitempty"`
}

// list shows no variables: the engine forgets them once a process has started.
func list(c *connectwire.Call, _ connectwire.Empty) (out listReply, err error) {
	processes, err := c.Worker.Processes(c, c.Sandbox.ID)
	for _, p := range processes {
		if running(p) && len(p.Command) > 0 {
			out.Processes = append(out.Processes,
				listed{Config: config{Cmd: p.Command[0], Args: p.Command[1:], Cwd: p.Cwd}, PID: p.PID, Tag: p.Tag})
		}
	}
	return out, err
}
