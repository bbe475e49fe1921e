package cli

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"example.com/space/cli/internal/commands"
	"example.com/space/engine"
)

func TestMistakes(t *testing.T) {
	m := newMockEngine(t, new(0))
	for line, want := range map[string]result{
		"lss":                          {code: 2, stderr: "did you mean ls"},
		"pool grow":                    {code: 2, stderr: "unknown command"},
		"rm":                           {code: 2, stderr: "SANDBOX is missing"},
		"create --memory 512":          {code: 2, stderr: "512MiB"},
		"create --env-file /none":      {code: 1, stderr: "/none"},
		"kill dev 42 -s STAB":          {code: 2, stderr: "TERM"},
		"kill dev 7":                   {code: 1, stderr: "space ps -a dev"},
		"kill dev":                     {code: 2, stderr: "PROCESS is missing"},
		"logs --engine dev":            {code: 2, stderr: "--engine cannot"},
		"cp a b":                       {code: 2, stderr: "SANDBOX:PATH"},
		"completion csh":               {code: 2, stderr: "bash"},
		"fork dev --count 0":           {code: 2, stderr: "from 1 to 100"},
		"fork dev -n 2 --name /":       {code: 2, stderr: "cannot name"},
		"update dev":                   {code: 2, stderr: "--idle"},
		"create --idle soon":           {code: 2, stderr: "or never"},
		"create --idle-action nap":     {code: 2, stderr: "pause, suspend or delete"},
		"create -v data":               {code: 2, stderr: "NAME:PATH"},
		"create -v ./src:/src":         {code: 2, stderr: "space cp"},
		"create -v data:/d:ro":         {code: 2, stderr: "options"},
		"create app --from-snapshot s": {code: 2, stderr: "a snapshot fixes"},
		"snapshot template s":          {code: 2, stderr: "-t NAME"},
		"volume create v --size 1m":    {code: 2, stderr: "out of range"},
		"run ls":                       {code: 125, stderr: "space run -- ls"},
		"run python -c pass":           {code: 125, stderr: "put -- before"},
		"exec --nope dev ls":           {code: 125, stderr: "--nope"},
		"exec gone ls":                 {code: 125, stderr: "space ls"},
		"exec dev echo \xff":           {code: 125, stderr: "not UTF-8"},
		"shell dev --cpus 2":           {code: 125, stderr: "--cpus describes a new sandbox"},
	} {
		if got := m.run(line); got.code != want.code || got.stdout != "" || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
	if history := m.history(); strings.Contains(history, "POST") {
		t.Errorf("a mistake changed something: %s", history)
	}
}

func TestAMissingEngineSaysHowToStartIt(t *testing.T) {
	m := newMockEngine(t, nil)
	for _, c := range []struct {
		env  []string
		want string
	}{
		{[]string{"SPACE_API_URL=", "SPACE_DATA_PLANE_URL=", "SPACE_API_TOKEN="}, "`space up`"},
		{[]string{"SPACE_API_URL=http://127.0.0.1:0"}, "`space up`"},
		{[]string{"SPACE_API_TOKEN="}, "SPACE_API_TOKEN must be set"},
	} {
		cmd := m.space("ls")
		cmd.Env = append(cmd.Env, c.env...)
		if got := resultOf(cmd); got.code != 1 || !strings.Contains(got.stderr, c.want) || m.history() != "" {
			t.Errorf("%v: got %+v after %q", c.env, got, m.history())
		}
	}
}

func TestFlagsGoEitherSideOfTheSandbox(t *testing.T) {
	for _, line := range []string{
		"exec -w /w -e FROM_HOST dev git log -w -- f", "exec dev -w /w -e FROM_HOST -e UNSET git log -w -- f", "exec -w /w dev -e FROM_HOST -- git log -w -- f",
	} {
		m := newMockEngine(t, new(0))
		got := m.run(line)
		m.locked(func() {
			if asked := fmt.Sprint(m.command.Command, m.command.Cwd, m.command.Env); got.code != 0 || asked != "[git log -w -- f]/wmap[FROM_HOST:here]" {
				t.Errorf("%s: got %+v, asking for %s", line, got, asked)
			}
		})
	}
	if got := newMockEngine(t, nil).run("exec dev --help"); got.code != 0 || !strings.Contains(got.stdout, "Usage:") {
		t.Errorf("got %+v", got)
	}
}

func TestRunIsExactAndMakesThreeRequests(t *testing.T) {
	m := newMockEngine(t, new(3), chunk(engine.EventStdout, "a\xff\r\n"), chunk(engine.EventStderr, "\x1b[6n"))
	if got, want := m.run("run --memory 2g -- true"), (result{3, "a\xff\r\n", "\x1b[6n"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := m.history(), "POST /v1/sandboxes?wait=0s, POST S/commands, DELETE S?wait=0s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	m.locked(func() {
		if m.create.Template != "base" || m.create.Resources.MemoryMiB != 2048 {
			t.Errorf("asked for %+v", m.create)
		}
	})
}

func TestRunDeletesItsSandboxHoweverItEnds(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE} {
		m := newMockEngine(t, nil, chunk(engine.EventStdout, strings.Repeat("y", 200<<10)))
		cmd := m.space("run", "--", "yes")
		stdout, err := cmd.StdoutPipe()
		check(t, err, cmd.Start())
		_, err = stdout.Read(make([]byte, 1))
		if sig == syscall.SIGPIPE {
			check(t, err, stdout.Close())
		} else {
			check(t, err, cmd.Process.Signal(sig))
			_, _ = io.Copy(io.Discard, stdout)
		}
		_ = cmd.Wait()
		history := m.history()
		if cmd.ProcessState.ExitCode() != 128+int(sig) || !strings.Contains(history, ":signal") || !strings.HasSuffix(history, "DELETE S?wait=0s") {
			t.Errorf("%v: %v after %s", sig, cmd.ProcessState, history)
		}
	}
}

func TestRunInTheBackgroundKeepsItsSandbox(t *testing.T) {
	m := newMockEngine(t, nil)
	got := m.run("run -d --name dev -- sleep 9")
	if got.code != 0 || got.stdout != string(mockSandbox)+"\n" || !strings.Contains(got.stderr, "space attach dev proc_") || strings.Contains(m.history(), "DELETE") {
		t.Errorf("got %+v after %s", got, m.history())
	}
}

func TestInputPassesUnchanged(t *testing.T) {
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	cmd := newMockEngine(t, nil).space("exec", "-i", "dev", "cat")
	cmd.Stdin = bytes.NewReader(data)
	if got := resultOf(cmd); got != (result{stdout: string(data)}) {
		t.Errorf("got code %d, %d bytes and %q", got.code, len(got.stdout), got.stderr)
	}
}

func TestRmGoesOnPastAFailure(t *testing.T) {
	m := newMockEngine(t, nil)
	if got := m.run("rm gone dev"); got.code != 1 || got.stdout != "dev\n" || !strings.Contains(got.stderr, "gone") {
		t.Errorf("got %+v", got)
	}
	if got := m.run("rm -f --no-wait gone dev"); got != (result{stdout: "op_1\n"}) {
		t.Errorf("got %+v", got)
	}
}

func TestTablesAreEscaped(t *testing.T) {
	if got := newMockEngine(t, nil).run("ls"); !strings.Contains(got.stdout, `\x1b[2J`) || strings.Contains(got.stdout, "\x1b") {
		t.Errorf("got %+v", got)
	}
}

func TestKillFindsAProcessByPidOrShortID(t *testing.T) {
	m := newMockEngine(t, nil)
	for _, ref := range []string{"42", "00000002", engine.ShortID(mockProcess), "proc_01900000"} {
		if got := m.run("kill dev " + ref + " --signal sigusr1"); got.code != 0 || <-m.signals != 10 {
			t.Errorf("%s: got %+v", ref, got)
		}
	}
	for _, missing := range []string{"01", "0190", "2", "01900000", "proc_"} {
		if got := m.run("kill dev " + missing); got.code != exitFailure || !strings.Contains(got.stderr, "has no process") {
			t.Errorf("%s: got %+v", missing, got)
		}
	}
}

func TestLogs(t *testing.T) {
	m := newMockEngine(t, nil, chunk(engine.EventStdout, "one\ntw"), chunk(engine.EventStdout, "o\n"), chunk(engine.EventStderr, "oops\n"),
		chunk(engine.EventStdout, "\xc3"), chunk(engine.EventStdout, "\xa9"))
	for line, want := range map[string]result{
		"logs dev":                {0, "one\ntwo\né", "oops\n"},
		"logs dev 42 --tail 3":    {0, "two\né", "oops\n"},
		"logs dev 42 --tail 0":    {},
		"logs dev 42 -n 1 --json": {stdout: `{"process_id":"` + string(mockProcess) + `","stream":"stdout","text":"é"}` + "\n"},
	} {
		if got := m.run(line); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}

func TestTheLoginShellRunsPipedInputAsAScript(t *testing.T) {
	shell := commands.LoginShell()
	cmd := exec.CommandContext(t.Context(), shell[0], shell[1:]...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	cmd.Stdin = strings.NewReader("test -x \"$SHELL\" && echo ran\nexit 7\n")
	if got := resultOf(cmd); got.code != 7 || !strings.HasSuffix(got.stdout, "ran\n") {
		t.Errorf("got %+v", got)
	}
}

func TestLogsFollowNewCommandsUntilTheSandboxIsGone(t *testing.T) {
	m := newMockEngine(t, new(0), chunk(engine.EventStdout, "late\n"))
	const later = "/v1/sandboxes/sbx_01900000-0000-7000-8000-000000000003"
	lists := make(chan http.HandlerFunc, 3)
	lists <- page[engine.Process]()
	lists <- page(engine.Process{ID: mockProcess, State: engine.ProcessExited})
	lists <- func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		reply(engine.Errorf(engine.CodeNotFound, "gone"))(w, r)
	}
	m.HandleFunc("GET "+later+"/processes", func(w http.ResponseWriter, r *http.Request) { (<-lists)(w, r) })
	m.Handle("POST "+later+"/processes/{attach}", reply(engine.Command{Attach: engine.Attach{EventsURL: "/events"}}))
	if got := m.run("logs -f " + path.Base(later)); got != (result{stdout: "late\n"}) {
		t.Errorf("got %+v", got)
	}
}

func TestFollowingTheConsoleStartsAtItsTail(t *testing.T) {
	m := newMockEngine(t, nil)
	m.HandleFunc("GET "+sandboxURL+"/console", func(w http.ResponseWriter, r *http.Request) {
		if fmt.Fprint(w, "one\ntwo\n"); r.FormValue("follow") == "true" {
			fmt.Fprint(w, "three\nfour\n")
		}
	})
	if got := m.run("logs dev --console -f --tail 1"); got != (result{stdout: "two\nthree\nfour\n"}) {
		t.Errorf("got %+v", got)
	}
}
