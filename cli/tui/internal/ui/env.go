package ui

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/ports"
	"example.com/space/cli/tui/internal/state"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Program has the whole terminal, in its ordinary mode, until it returns.
type Program func(ctx context.Context, terminal *console.Console) error

// Loop is what runs the screens.
type Loop interface {
	// Post runs f on the loop, in order. It is for other goroutines, and never blocks.
	Post(f func())
	// Repaint asks for a frame soon. Any goroutine may call it, at any rate.
	Repaint()
	// Exec hands the terminal to a program, and then calls done on the loop.
	Exec(program Program, done func(error))
}

// Laptop is what the screens need of the user's machine, where workspaces' folders and forwarded ports are.
type Laptop interface {
	// Run runs a command line of this program, without its name, on the given streams.
	Run(ctx context.Context, streams *console.Console, args ...string) error
	// Describe returns a sandbox's workspace folder and its forwarded ports.
	Describe(engine.Sandbox) (folder string, forwarded []ports.Mapping)
	// Equip gives a new sandbox a workspace, unless folder is empty, and publishes ports. If that fails, it deletes the sandbox.
	Equip(ctx context.Context, api *client.Client, id engine.SandboxID, folder string, publish []ports.Mapping) error
	// ForwardListening forwards the ports that listen in a sandbox, until ctx ends.
	ForwardListening(ctx context.Context, api *client.Client, id engine.SandboxID, tell func(string))
	// Unapplied returns a sentence about the work that would go with a sandbox's workspace, or nothing.
	Unapplied(ctx context.Context, api *client.Client, of engine.Sandbox) string
}

// Env is what every screen is given. Only the methods of Loop may be called from other goroutines.
type Env struct {
	Loop
	Laptop Laptop
	// Context ends with the dashboard.
	Context context.Context
	State   *state.State
	// Client is replaced on each reconnection: read it on the loop, and hand the value to a goroutine.
	Client *client.Client
	Now    func() time.Time
	// SelectedID is the sandbox under the cursor of the Sandboxes screen, which other screens follow.
	SelectedID engine.SandboxID
	// Shown holds, for each process that has had the terminal, the engine.Seq of the last output that it showed there.
	Shown sync.Map

	dialog Dialog
	notice notice
	jump   *Target
}

// Selected is the sandbox that SelectedID names.
func (e *Env) Selected() (engine.Sandbox, bool) {
	sandbox, found := e.State.Sandboxes[e.SelectedID]
	return sandbox, found
}

// Open shows a dialog over the screen, in place of any other.
func (e *Env) Open(dialog Dialog) { e.dialog = dialog }

// Close removes the dialog.
func (e *Env) Close() { e.dialog = nil }

// Jump goes to another screen once the current call returns. Escape comes back.
func (e *Env) Jump(target Target) { e.jump = &target }

// Notify says something under the screen, until the next key. It does not hide a failure.
func (e *Env) Notify(text string) {
	if !e.notice.failed {
		e.notice = notice{text: text}
	}
}

// Fail shows "Cannot <what>: <err>" under the screen, until the user dismisses it or acts again.
func (e *Env) Fail(what string, err error) {
	e.notice = notice{text: "Cannot " + what + ": " + err.Error(), failed: true}
}

// Work is a call to the engine, made off the loop.
type Work func(ctx context.Context, c *client.Client) error

// Do runs work in the background. It reports a failure with Fail, and otherwise calls done, which may be nil.
func (e *Env) Do(what string, work Work, done func()) {
	e.Try(work, func(err error) {
		if err != nil {
			e.Fail(what, err)
		} else if done != nil {
			done()
		}
	})
}

// Command runs a command line of this program in the background, and gives done what it printed.
func (e *Env) Command(what string, done func(stdout, stderr string), args ...string) {
	var stdout, stderr strings.Builder
	e.Do(what, func(ctx context.Context, _ *client.Client) error {
		return e.Laptop.Run(ctx, &console.Console{In: strings.NewReader(""), Out: &stdout, Err: &stderr}, args...)
	}, func() { done(stdout.String(), strings.TrimSpace(stderr.String())) })
}

// Try runs work in the background, and gives done its result.
func (e *Env) Try(work Work, done func(error)) {
	c := e.Client
	e.Go(func() {
		err := work(e.Context, c)
		e.Post(func() { done(err) })
	})
}

// Go  starts a goroutine whose panic is raised on the loop, so that the terminal is restored.
func (e *Env) Go(f func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				e.Post(func() { panic(report) })
			}
		}()
		f()
	}()
}

// PostWhile runs f on the loop, unless ctx has ended by then.
func (e *Env) PostWhile(ctx context.Context, f func()) {
	e.Post(func() {
		if ctx.Err() == nil {
			f()
		}
	})
}
