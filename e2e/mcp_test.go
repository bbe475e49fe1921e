//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

type toolArguments map[string]any

// toolResult has the fields of every tool's structured result, and its text.
type toolResult struct {
	ID, Status, Stdout, Stderr, Content, Encoding string
	ProcessID                                     string `json:"process_id"`
	ExitCode                                      int    `json:"exit_code"`
	NextOffset                                    int    `json:"next_offset"`
	Truncated                                     bool
	Sandboxes, Snapshots                          []struct{ ID string }
	text                                          string
}

// mcpClient is the SDK's client, on the stdio of `space mcp`.
type mcpClient struct {
	*mcp.ClientSession
	t      *testing.T
	server *exec.Cmd
	label  string
}

func connectMCP(t *testing.T, flags ...string) mcpClient {
	t.Helper()
	label := "mcp=" + unique("test")
	server := space.Command(append([]string{"mcp", "--label", label}, flags...)...)
	server.Stderr = t.Output()
	transport := &mcp.CommandTransport{Command: server, TerminateDuration: h.Patience}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	h.Check(t, err)
	t.Cleanup(func() { _ = session.Close() }) // a test that cares how it ends has closed it
	return mcpClient{session, t, server, label}
}

func (c mcpClient) try(tool string, arguments toolArguments) (result toolResult, failed bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), h.Patience)
	defer cancel()
	answer, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	h.Check(c.t, err)
	structured, err := json.Marshal(answer.StructuredContent)
	h.Check(c.t, err)
	result = h.Decode[toolResult](c.t, string(structured))
	result.text = answer.Content[0].(*mcp.TextContent).Text
	return result, answer.IsError
}

func (c mcpClient) call(tool string, arguments toolArguments) toolResult {
	c.t.Helper()
	result, failed := c.try(tool, arguments)
	if failed {
		c.t.Fatalf("%s %v: %s", tool, arguments, result.text)
	}
	return result
}

func (c mcpClient) refuses(tool string, arguments toolArguments, reason string) {
	c.t.Helper()
	if result, failed := c.try(tool, arguments); !failed || !strings.Contains(result.text, reason) {
		c.t.Errorf("%s %v: %s\nwant a refusal with %q", tool, arguments, result.text, reason)
	}
}

func (c mcpClient) run(sandbox, command string) toolResult {
	c.t.Helper()
	return c.call("run_command", toolArguments{"sandbox": sandbox, "command": command})
}

func (c mcpClient) awaitCleanUp() {
	c.t.Helper()
	h.Eventually(c.t, "the server's sandboxes are gone", func() bool { return space.Must(c.t, "ls", "-q", "--label", c.label) == "" })
}

func TestMCPCommandsAndFiles(t *testing.T) {
	quick(t)
	c := connectMCP(t, "--net", "none", "--max-output", "2000")
	h.Contains(t, c.InitializeResult().Instructions, "Network: none", "deleted when this session ends")
	box := unique("mcp")
	id := c.call("create_sandbox", toolArguments{"name": box}).ID

	ran := c.run(box, "[[ -n $BASH ]] && echo '<é>'; echo oops >&2; exit 3")
	h.Equal(t, "the result", []any{ran.Stdout, ran.Stderr, ran.ExitCode, ran.Truncated}, []any{"<é>\n", "oops\n", 3, false})
	h.Contains(t, ran.text, "exit code 3", "<é>", "oops")

	ran = c.run(box, "seq 2000")
	h.Contains(t, ran.Stdout, "1\n2\n", "bytes cut: read_output has them from offset 1000]", "1999\n2000\n")
	rest := c.call("read_output", toolArguments{"sandbox": box, "process_id": ran.ProcessID, "offset": 1000})
	h.Equal(t, "what was cut", []any{ran.Truncated, rest.Content, rest.NextOffset, rest.Status}, []any{true, numbers(2000)[1000:3000], 3000, "exited"})

	binary := base64.StdEncoding.EncodeToString([]byte("\x00\xff" + randomBytes(100)))
	c.call("write_file", toolArguments{"sandbox": box, "path": "new/data", "content": binary, "encoding": "base64"})
	c.call("write_file", toolArguments{"sandbox": box, "path": "new/text", "content": numbers(2000)})
	read := c.call("read_file", toolArguments{"sandbox": box, "path": "new/data"})
	h.Equal(t, "the binary file", read.Encoding+read.Content, "base64"+binary)
	h.Contains(t, c.call("read_file", toolArguments{"sandbox": box, "path": "new/text"}).text, "call again with offset 2000")
	h.Equal(t, "the file's end", c.call("read_file", toolArguments{"sandbox": box, "path": "new/text", "offset": -5}).Content, "2000\n")
	h.Contains(t, c.call("list_files", toolArguments{"sandbox": box, "path": "new"}).text, "file 102 data")
	h.Contains(t, c.call("list_files", toolArguments{"sandbox": box}).text, " new")
	c.refuses("read_file", toolArguments{"sandbox": box, "path": "/dev/zero"}, "not a regular file")

	h.Equal(t, "the status", c.call("run_command", toolArguments{"sandbox": box, "command": "sleep 999", "timeout_seconds": 1}).Status, "timed_out")
	job := toolArguments{"sandbox": box}
	job["process_id"] = c.call("run_command", toolArguments{"sandbox": box, "command": "echo up; sleep 999", "background": true}).ProcessID
	h.Eventually(t, "the job prints", func() bool { return c.call("read_output", job).Content == "up\n" })
	h.Equal(t, "the job", c.call("read_output", job).Status, "running")
	c.call("kill_command", job)
	h.Eventually(t, "the job ends", func() bool { return c.call("read_output", job).Status == "signaled" })

	ctx, api := space.SDK(t)
	awaitProcesses := func(count int) {
		h.Eventually(t, "the number of processes", func() bool {
			live, err := api.Processes(ctx, engine.SandboxID(id), false)
			return err == nil && len(live) == count
		})
	}
	sleepUntil := func(ctx context.Context) {
		_, _ = c.CallTool(ctx, &mcp.CallToolParams{Name: "run_command", Arguments: toolArguments{"sandbox": box, "command": "sleep 999", "timeout_seconds": 999}})
	}
	calling, cancel := context.WithCancel(ctx)
	go sleepUntil(calling)
	awaitProcesses(1)
	cancel()
	awaitProcesses(0)

	go sleepUntil(ctx)
	awaitProcesses(1)
	h.Check(t, c.server.Process.Signal(syscall.SIGTERM))
	c.awaitCleanUp()
}

func TestMCPStaysWithinTheOperatorsFlags(t *testing.T) {
	quick(t)
	secret := strings.ToUpper(strings.ReplaceAll(unique("key"), "-", "_"))
	space.Pipe(t, "real-value", "secret", "set", secret, "--host", "vault.test").OK()
	t.Cleanup(func() { space.Run(t, "secret", "rm", secret) })
	c := connectMCP(t, "--allow", "docs.test", "--secret", secret, "--max-sandboxes", "2")
	ctx, api := space.SDK(t)
	isConfined := func(id string) {
		t.Helper()
		policy, err := api.Network(ctx, engine.SandboxID(id))
		h.Check(t, err)
		h.Equal(t, "the policy", []any{policy.Egress.DefaultAction, len(policy.Egress.Allow)}, []any{engine.NetworkDeny, 1})
		if ran := c.run(id, "cat state && printenv "+secret); ran.ExitCode != 0 || !strings.HasPrefix(ran.Stdout, "saved") || strings.Contains(ran.text, "real-value") {
			t.Errorf("the state and the placeholder: %s", ran.text)
		}
	}

	first := c.call("create_sandbox", nil).ID
	c.call("write_file", toolArguments{"sandbox": first, "path": "state", "content": "saved"})
	snapshot := c.call("snapshot_sandbox", toolArguments{"sandbox": first}).ID
	c.refuses("fork_sandbox", toolArguments{"sandbox": first, "count": 2}, "limit is 2")
	fork := c.call("fork_sandbox", toolArguments{"sandbox": first}).Sandboxes[0].ID
	isConfined(fork)
	c.refuses("create_sandbox", nil, "limit is 2")
	c.call("delete_sandbox", toolArguments{"sandbox": fork})
	isConfined(c.call("create_sandbox", toolArguments{"snapshot": snapshot}).ID)

	// The user's own fork has the server's label, but the server did not create it.
	users := space.Adopt(t, space.Must(t, "fork", first))
	usersSnapshot := users.Snapshot()
	c.refuses("run_command", toolArguments{"sandbox": users.ID, "command": "true"}, "has no sandbox")
	c.refuses("fork_sandbox", toolArguments{"sandbox": users.ID}, "has no sandbox")
	c.refuses("delete_sandbox", toolArguments{"sandbox": users.ID}, "has no sandbox")
	c.refuses("create_sandbox", toolArguments{"snapshot": usersSnapshot}, "has no snapshot")
	c.refuses("delete_snapshot", toolArguments{"snapshot": usersSnapshot}, "has no snapshot")
	c.refuses("create_sandbox", toolArguments{"template": "other"}, "template")
	c.refuses("create_sandbox", toolArguments{"net": "open"}, "net")
	listed := c.call("list_sandboxes", nil)
	h.Equal(t, "the counts", []int{len(listed.Sandboxes), len(listed.Snapshots)}, []int{2, 1})

	published := unique("published")
	_, err := api.PublishSnapshot(ctx, engine.SnapshotID(usersSnapshot), engine.PublishSnapshot{Template: published})
	h.Check(t, err)
	t.Cleanup(func() { space.Run(t, "template", "rm", published) })
	connectMCP(t, "--template", published).refuses("create_sandbox", nil, "secrets of its own")
	space.Run(t, "mcp", "--template", "base", "--template", published).Fails(2, "--net")

	h.Check(t, c.Close())
	h.Eventually(t, "only the user's fork is left", func() bool { return space.Must(t, "ls", "-q", "--label", c.label) == users.ID })
	_, err = api.Snapshot(ctx, engine.SnapshotID(snapshot))
	h.Equal(t, "the server's snapshot", engine.CodeOf(err), engine.CodeNotFound)
}

func TestMCPKeepsSandboxesIfAsked(t *testing.T) {
	quick(t)
	c := connectMCP(t, "--keep")
	box := space.Adopt(t, c.call("create_sandbox", nil).ID)
	h.Check(t, c.Close())
	box.Is(engine.StateRunning)
}
