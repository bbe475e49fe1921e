// This example writes a file in a sandbox, forks it, and shows that the two go their own ways.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	space, err := client.FromEnv()
	if err != nil {
		return err
	}
	parent, err := space.CreateSandbox(ctx, engine.CreateSandbox{Template: "base"})
	if err != nil {
		return err
	}
	defer remove(ctx, space, parent.SandboxID)
	if _, err := space.Wait(ctx, parent); err != nil {
		return err
	}
	if _, err := space.Files(parent.SandboxID).Write(ctx, "story", strings.NewReader("once"), 0o644); err != nil {
		return err
	}

	forked, err := space.ForkSandbox(ctx, parent.SandboxID, engine.Fork{Count: 1})
	if err != nil {
		return err
	}
	child := forked.Children[0]
	defer remove(ctx, space, child.SandboxID)
	if _, err := space.Wait(ctx, child); err != nil {
		return err
	}
	if err := shell(ctx, space, child.SandboxID, `printf ' upon a time' >>story; echo "child: $(cat story)"`); err != nil {
		return err
	}
	return shell(ctx, space, parent.SandboxID, `echo "parent: $(cat story)"`)
}

func shell(ctx context.Context, space *client.Client, id engine.SandboxID, script string) error {
	session, err := space.Exec(ctx, id, engine.CreateCommand{Command: []string{"sh", "-c", script}})
	if err != nil {
		return err
	}
	defer session.Close()
	exit, err := session.Copy(os.Stdout, os.Stderr)
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("the script exited with %d", exit.Code)
	}
	return err
}

func remove(ctx context.Context, space *client.Client, id engine.SandboxID) {
	if _, err := space.DeleteSandbox(ctx, id); err != nil {
		log.Print(err)
	}
}
