// Package shell lends the dashboard's terminal to a session in a sandbox.
package shell

import (
	"errors"
	"fmt"

	"example.com/space/cli/internal/tty"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

// Open returns to the shell that a dashboard left running in a sandbox, or starts one.
func Open(env *ui.Env, sandbox engine.Sandbox) { Attach(env, sandbox, "") }

// Attach joins a process that has a terminal.
func Attach(env *ui.Env, sandbox engine.Sandbox, process engine.ProcessID) {
	v := &visit{api: env.Client, laptop: env.Laptop, sandbox: sandbox, process: process, shown: &env.Shown}
	env.Exec(v.run, func(err error) {
		switch label := sandbox.Label(); {
		case errors.Is(err, tty.ErrDetached):
			env.Notify("Detached. The session in " + label + " is still running.")
		case err != nil:
			env.Fail("use a terminal in "+label, err)
		case v.exit.Message != "":
			env.Fail("use a terminal in "+label, errors.New(v.exit.Message))
		default:
			env.Notify(fmt.Sprintf("The session in %s exited with %d.", label, v.exit.Code))
		}
	})
}
