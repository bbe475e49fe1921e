//go:build e2e

package e2e

import (
	"os"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

func TestUpgradeFromAnEarlierBuild(t *testing.T) {
	earlier := os.Getenv("SPACE_E2E_EARLIER_BIN")
	if earlier == "" {
		t.Skip("needs an earlier commit's build: run `make test-upgrade`")
	}
	h.Direct(t)
	internet, own := mocknet.Start(t), suite.OwnEngine(t, "upgraded")
	t.Setenv("SSL_CERT_FILE", internet.CAFile)
	vault := internet.Site("vault")
	old := own.WithPrograms(earlier)
	old.Up(t)
	oldVersion := old.Status(t).Version
	old.Pipe(t, "FROM base\nRUN echo built > ~/built\n", "template", "build", "-", "-t", "app").OK()
	old.Pipe(t, "value", "secret", "set", "KEY", "--host", vault.Name).OK()
	old.Must(t, "volume", "create", "data")
	old.Must(t, "run", "-v", "data:/data", "--", "sh", "-c", "echo stored > /data/file")
	running, suspended := old.Create(t, "app", "--secret", "KEY"), old.Create(t, "app")
	placeholder := running.Sh("echo $KEY")
	running.Count(1, 1)
	suspended.Count(1, 1)
	snapshot := suspended.Do("snapshot create")
	suspended.Do("suspend")

	own.Up(t)
	if own.Status(t).Version == oldVersion {
		t.Fatalf("the engine is still %s", oldVersion)
	}
	running, suspended = own.Adopt(t, running.ID), own.Adopt(t, suspended.ID)
	suspended.Is(engine.StateSuspended)
	for _, box := range []h.Sandbox{running, suspended, own.Create(t, "--from-snapshot", snapshot)} {
		box.Count(1, 2)
		assertKeptItsProcesses(t, box)
		h.Equal(t, "bulk data through the earlier agent", own.Pipe(t, numbers(200_000), "exec", "-i", box.ID, "--", "cat").Stdout == numbers(200_000), true)
	}
	h.Equal(t, "the placeholder", running.Sh("echo $KEY"), placeholder)
	useSecret := `curl -fsS -o /dev/null -H "Authorization: Bearer $KEY" ` + vault.URL()
	running.Sh(useSecret)
	own.Run(t, "run", "app", "-v", "data:/data", "--secret", "KEY", "--", "sh", "-c", useSecret+" && cat ~/built /data/file").Is(0, "built\nstored\n", "")
	h.Equal(t, "requests", len(vault.Requests()), 2)
	for _, request := range vault.Requests() {
		h.Equal(t, "the header that the site got", request.Get("Authorization"), "Bearer value")
	}
}
