package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/space/engine"
)

func numbered(n int) engine.SandboxID {
	return engine.SandboxID(fmt.Sprintf("sbx_01900000-0000-7000-8000-%012d", 100+n))
}

var operationTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// finished is an operation that has succeeded, or has failed for a reason.
func finished(id engine.SandboxID, reason string) engine.OperationRef {
	operation := engine.Operation{State: engine.OpSucceeded, CreatedAt: operationTime}
	if reason != "" {
		operation.State, operation.TerminalErrorCode, operation.TerminalError = engine.OpFailed, new(engine.CodeConflict), &reason
	}
	return engine.OperationRef{OperationID: engine.OperationID("op_" + id[len(id)-3:]), SandboxID: id, Operation: &operation}
}

// expect wants stdout exactly, and stderr to hold the text, or to be empty if that is.
func (m *mockEngine) expect(line string, want result) {
	m.t.Helper()
	got := m.run(line)
	if got.code != want.code || got.stdout != want.stdout || !strings.Contains(got.stderr, want.stderr) || want.stderr == "" && got.stderr != "" {
		m.t.Errorf("%s: got %+v, want %+v", line, got, want)
	}
}

func TestSandboxesAreSuspendedAtOnceAndReportedInOrder(t *testing.T) {
	m := newMockEngine(t, nil)
	var arrived sync.WaitGroup
	arrived.Add(3)
	for n, reason := range []string{"", "the disk is full", ""} {
		m.HandleFunc("POST /v1/sandboxes/"+string(numbered(n))+":suspend", func(w http.ResponseWriter, r *http.Request) {
			arrived.Done()
			arrived.Wait()
			reply(finished(numbered(n), reason))(w, r)
		})
	}
	m.expect(fmt.Sprint("suspend ", numbered(2), " ", numbered(1), " ", numbered(0)), result{
		code: 1, stdout: fmt.Sprintf("%s\n%s\n", numbered(2), numbered(0)), stderr: fmt.Sprintf("cannot suspend %s: the disk is full", numbered(1)),
	})
}

func TestOnlyAFreshLossOfProcessesIsTold(t *testing.T) {
	for since, warning := range map[time.Duration]string{time.Second: "lost its processes: another CPU", -time.Second: ""} {
		m := newMockEngine(t, nil)
		m.Handle("POST "+sandboxURL+":wake", reply(finished(mockSandbox, "")))
		m.Handle("POST "+sandboxURL+":rollback", reply(finished(mockSandbox, "")))
		m.Handle("GET "+sandboxURL, reply(engine.Sandbox{ProcessesLost: &engine.ProcessesLost{At: operationTime.Add(since), Reason: "another CPU"}}))
		m.expect("wake dev", result{stdout: "dev\n", stderr: warning})
		m.expect("rollback dev clean", result{stdout: "dev\n", stderr: warning})
		m.expect("create --from-snapshot clean", result{stdout: string(mockSandbox) + "\n", stderr: "another CPU"})
	}
}

func TestForkKeepsTheChildrenThatWereMade(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+":fork", reply(engine.Forked{Children: []engine.OperationRef{
		finished(numbered(0), ""), finished(numbered(1), "no memory"), finished(numbered(2), ""),
	}}))
	m.Handle("DELETE /v1/sandboxes/{id}", reply(engine.OperationRef{}))
	m.expect("fork dev --count 3 --no-wait", result{stdout: "op_100\nop_101\nop_102\n"})
	m.expect("fork dev --count 3", result{code: 1, stdout: fmt.Sprintf("%s\n%s\n", numbered(0), numbered(2)), stderr: "1 of 3 forks of dev: no memory"})
	if history := m.history(); strings.Count(history, "DELETE") != 1 || !strings.Contains(history, "DELETE /v1/sandboxes/"+string(numbered(1))) {
		t.Errorf("only the failed child should be deleted: %s", history)
	}
}

func TestDrainShowsEachMove(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST /v1/nodes/w1:drain", reply(engine.Drained{Moves: []engine.OperationRef{finished(numbered(0), "no room"), finished(mockSandbox, "")}}))
	m.Handle("GET "+sandboxURL, reply(engine.Sandbox{Name: new("dev"), State: engine.StateRunning, Worker: "w2"}))
	m.expect("node drain w1", result{code: 1, stdout: "dev: running on w2\n", stderr: "no room\nspace: 1 of 2 moves failed"})
}

func TestIdleSettingsReachTheEngine(t *testing.T) {
	m := newMockEngine(t, nil)
	bodies := make(chan string, 1)
	m.HandleFunc("PATCH "+sandboxURL, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		reply(engine.Sandbox{})(w, r)
	})
	for flags, want := range map[string]string{"--idle Never": `{"idle_timeout":"0s"}`, "--idle-action PAUSE": `{"idle_action":"pause"}`} {
		if got := m.run("update dev " + flags); got.code != 0 {
			t.Fatalf("%s: %+v", flags, got)
		}
		if body := <-bodies; body != want {
			t.Errorf("%s sent %s, want %s", flags, body, want)
		}
	}
}

func TestRunWaitsUntilItsVolumeIsFree(t *testing.T) {
	m := newMockEngine(t, new(0))
	m.deletion.Operation = nil
	m.Handle("GET /v1/operations/op_1", reply(engine.Operation{State: engine.OpSucceeded}))
	m.expect("run -- true", result{})
	if history := m.history(); strings.Contains(history, "operations") {
		t.Errorf("a run without volumes waited: %s", history)
	}
	m.expect("run -v data:/data -- true", result{})
	var sent []byte
	m.locked(func() { sent, _ = json.Marshal(m.create.Volumes) })
	if history := m.history(); !strings.Contains(history, "DELETE S?wait=0s, GET /v1/operations/op_1") || string(sent) != `[{"volume":"data","path":"/data"}]` {
		t.Errorf("sent %s, in %s", sent, history)
	}
}

func TestDfSumsUpByKind(t *testing.T) {
	m := newMockEngine(t, nil)
	items := []engine.UsageItem{{Kind: engine.UsageBuildCache, ID: "org", Bytes: 5 << 20}}
	for n := range 4 {
		items = append(items, engine.UsageItem{Kind: engine.UsageSandbox, Name: fmt.Sprint("s", n), Bytes: int64(n+1) << 20})
	}
	m.Handle("GET /v1/usage", reply(engine.DiskUsage{Workers: []engine.WorkerUsage{
		{Worker: "w1", UsedBytes: 15 << 20, FreeBytes: 1 << 30, Items: items}, {Worker: "w2", Error: "it is away"},
	}}))
	m.expect("df", result{code: 1, stderr: "w2 is left out: it is away", stdout: `KIND          COUNT   SIZE      LARGEST
sandbox       4       10 MiB    s3 (4.0 MiB), s2 (3.0 MiB), s1 (2.0 MiB)
build cache   1       5.0 MiB   -

WORKER   USED     FREE
w1       15 MiB   1.0 GiB
`})
}
