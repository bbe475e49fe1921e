package timeline

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"example.com/space/cli/internal/agent"
	"example.com/space/engine"
	"example.com/space/engine/lib/retry"
)

const (
	// restTime is how long the screen must be still to count as waiting for the user. After longestWait, it need not be.
	restTime    = 300 * time.Millisecond
	longestWait = 2 * time.Second
	// unpromptedInterval is how often a guest gets a checkpoint that no Enter of the user's stands behind.
	unpromptedInterval = 5 * time.Minute
	maxCredits         = 8
)

// Turns takes a checkpoint whenever an agent's hook has ended a turn. The hook is the guest's, so it is believed only once
// for each time that the user has pressed Enter.
type Turns struct {
	recorder Recorder
	agent    agent.Name
	tell     func(string)

	mu          sync.Mutex
	credits     int
	startWanted bool
	// drawn is when the agent last drew, and recorded when the last checkpoint was taken.
	drawn, recorded time.Time
}

// NewTurns calls tell if a checkpoint fails.
func NewTurns(recorder Recorder, name agent.Name, tell func(string)) *Turns {
	return &Turns{recorder: recorder, agent: name, tell: tell, recorded: time.Now()}
}

func (t *Turns) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// Start takes the checkpoint from before a prompt that the agent starts with.
func (t *Turns) Start(ctx context.Context) {
	t.record(ctx, engine.CheckpointStart, "")
	t.update(func() { t.credits++ })
}

// StartSoon makes Follow take that checkpoint once the agent has drawn its first screen.
func (t *Turns) StartSoon() { t.update(func() { t.startWanted, t.drawn = true, time.Time{} }) }

// Rejoin expects a turn that ended while nobody was attached. A fork gets its first checkpoint.
func (t *Turns) Rejoin(ctx context.Context) {
	history, err := Load(ctx, t.recorder.API, t.recorder.Sandbox)
	t.update(func() {
		t.credits, t.startWanted, t.drawn = max(t.credits, 1), err == nil && len(history) == 0, time.Now()
	})
}

// Drew takes what the agent writes to its terminal. Setting its modes, long before the first screen, does not count.
func (t *Turns) Drew(output []byte) {
	t.update(func() {
		if !t.drawn.IsZero() || strings.TrimSpace(ansi.Strip(string(output))) != "" {
			t.drawn = time.Now()
		}
	})
}

// Keys takes what the user types.
func (t *Turns) Keys() io.Writer { return keyCounter{t} }

type keyCounter struct{ *Turns }

func (k keyCounter) Write(keys []byte) (int, error) {
	presses := bytes.Count(keys, []byte("\r")) + bytes.Count(keys, []byte("\x1b[13u")) // the second is kitty's encoding
	k.update(func() { k.credits = min(k.credits+presses, maxCredits) })
	return len(keys), nil
}

// Follow takes checkpoints until ctx ends. It looks for an ended turn when the screen comes to rest, and every few seconds.
// It never wakes the sandbox.
func (t *Turns) Follow(ctx context.Context) {
	files := t.recorder.API.Files(t.recorder.Sandbox)
	var looked time.Time
	for retry.Sleep(ctx, restTime/3) {
		var drawn time.Time
		var start, believed bool
		t.update(func() {
			drawn, start, believed = t.drawn, t.startWanted, t.credits > 0 || time.Since(t.recorded) > unpromptedInterval
		})
		cameToRest := time.Since(drawn) >= restTime && drawn.Add(restTime).After(looked)
		if drawn.IsZero() || !start && !believed || !cameToRest && time.Since(looked) < longestWait {
			continue
		}
		looked = time.Now()
		if now, err := t.recorder.API.Sandbox(ctx, t.recorder.Sandbox); err != nil || now.State != engine.StateRunning {
			continue
		}
		if start {
			t.update(func() { t.startWanted = false })
			t.awaitRest(ctx)
			t.record(ctx, engine.CheckpointStart, "")
		} else if agent.HasEndedTurn(ctx, files) {
			t.awaitRest(ctx)
			t.recordEnded(ctx, false)
		}
	}
}

func (t *Turns) awaitRest(ctx context.Context) {
	for began, resting := time.Now(), false; time.Since(began) < longestWait; {
		if t.update(func() { resting = time.Since(t.drawn) >= restTime }); resting || !retry.Sleep(ctx, restTime/3) {
			return
		}
	}
}

// Finish takes the checkpoint of an exited agent's last turn. With always, it takes one even if the hook has not run.
func (t *Turns) Finish(ctx context.Context, always bool) { t.recordEnded(ctx, always) }

func (t *Turns) recordEnded(ctx context.Context, always bool) {
	ctx, cancel := retry.WithGrace(ctx, markTimeout) // a turn that was taken must not be lost
	defer cancel()
	if prompt, ended := agent.TakeEndedTurn(ctx, t.recorder.API.Files(t.recorder.Sandbox)); ended || always {
		t.update(func() { t.credits = max(t.credits-1, 0) })
		t.record(ctx, engine.CheckpointTurn, prompt)
	}
}

func (t *Turns) record(ctx context.Context, kind engine.CheckpointKind, prompt string) {
	if _, err := t.recorder.Record(ctx, engine.Checkpoint{Kind: kind, Agent: string(t.agent), Prompt: prompt}); err != nil && ctx.Err() == nil {
		t.tell(fmt.Sprint("no checkpoint was taken: ", err))
	}
	t.update(func() { t.recorded = time.Now() })
}
