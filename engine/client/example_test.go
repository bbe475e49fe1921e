package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Creates a sandbox, runs a script in it, and deletes it. It needs an engine: run `space up` and `eval "$(space env)"`.
func Example() {
	if err := runScript(context.Background(), "print(6 * 7)"); err != nil {
		log.Fatal(err)
	}
}

func runScript(ctx context.Context, script string) error {
	space, err := client.FromEnv()
	if err != nil {
		return err
	}
	created, err := space.CreateSandbox(ctx, engine.CreateSandbox{Template: "base"})
	if err != nil {
		return err
	}
	defer func() { _, _ = space.DeleteSandbox(context.WithoutCancel(ctx), created.SandboxID, client.NoWait()) }()
	if _, err := space.Wait(ctx, created); err != nil {
		return err
	}

	if _, err := space.Files(created.SandboxID).Write(ctx, "main.py", strings.NewReader(script), 0o644); err != nil {
		return err
	}
	session, err := space.Exec(ctx, created.SandboxID, engine.CreateCommand{Command: []string{"python", "main.py"}})
	if err != nil {
		return err
	}
	defer session.Close()
	exit, err := session.Copy(os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	fmt.Println("exit code", exit.Code)
	return nil
}
