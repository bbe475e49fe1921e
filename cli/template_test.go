package cli

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"example.com/space/engine"
)

const mockBuild = engine.BuildID("bld_01900000-0000-7000-8000-000000000003")

// mockBuilder runs one build of one step, which ends in the given state. One that is running waits to be canceled.
// It has the content of files that are called "known".
type mockBuilder struct {
	*mockEngine
	dir      string
	create   engine.CreateBuild
	start    engine.StartBuild
	listed   []string
	uploaded []string
	build    engine.Build
}

func newMockBuilder(t *testing.T, state engine.BuildState, files map[string]string) *mockBuilder {
	m := &mockBuilder{mockEngine: newMockEngine(t, new(0)), dir: t.TempDir()}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o755))
	}
	step := &engine.BuildStep{Number: 2, Total: 3, Line: 7, Instruction: "RUN make\x1b]0;title\a"}
	m.build = engine.Build{ID: mockBuild, Template: "app", State: state, Needs: engine.BuildNeeds{Sources: []string{"."}, Registries: []string{"a.test", "b.test"}}}
	if state == engine.BuildSucceeded {
		m.build.Digest = &mockTemplate.Digest
	} else {
		m.build.Failure = &engine.BuildFailure{Message: "it exited with 2", Step: step, Output: "\x1b[2Jno rule\n"}
	}
	handle := func(pattern string, work func(r *http.Request) any) {
		m.HandleFunc(strings.Replace(pattern, "B", "/v1/builds/"+string(mockBuild), 1), func(w http.ResponseWriter, r *http.Request) {
			m.locked(func() { reply(work(r))(w, r) })
		})
	}
	handle("POST /v1/builds", func(r *http.Request) any { _ = json.NewDecoder(r.Body).Decode(&m.create); return m.build })
	handle("POST B:start", func(r *http.Request) any { _ = json.NewDecoder(r.Body).Decode(&m.start); return m.build })
	handle("POST B:cancel", func(*http.Request) any { m.build.State = engine.BuildCanceled; return m.build })
	handle("GET B", func(*http.Request) any { return m.build })
	handle("GET /v1/builds", func(*http.Request) any { return engine.Page[engine.Build]{Data: []engine.Build{m.build}} })
	handle("PUT B/listing", m.takeListing)
	handle("PUT B/content", m.takeContent)
	m.HandleFunc("GET /v1/builds/{id}/events", func(w http.ResponseWriter, r *http.Request) {
		var build engine.Build
		m.locked(func() { build = m.build })
		events := []engine.BuildEvent{{Seq: 1, Type: engine.BuildStepStarted, Step: step}, {Seq: 2, Type: engine.BuildOutput, Text: "\x1b[2Jno rule\n"}}
		if build.State.Done() {
			events = append(events, engine.BuildEvent{Type: engine.BuildEnded, Build: &build})
		}
		for _, event := range events {
			data, _ := json.Marshal(event)
			fmt.Fprintf(w, "data: %s\n\n", data)
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	return m
}

func (m *mockBuilder) takeListing(r *http.Request) any {
	var missing engine.MissingContent
	for lines, entry := json.NewDecoder(r.Body), (engine.ContextEntry{}); lines.Decode(&entry) == nil; {
		if m.listed = append(m.listed, entry.Path); entry.Path != "known" {
			missing.Digests = append(missing.Digests, entry.Digest)
		}
	}
	return missing
}

func (m *mockBuilder) takeContent(r *http.Request) any {
	for archive := tar.NewReader(r.Body); ; {
		if _, err := archive.Next(); err != nil {
			return engine.MissingContent{}
		}
		content, _ := io.ReadAll(archive)
		m.uploaded = append(m.uploaded, string(content))
	}
}

func (m *mockBuilder) run(line string) result {
	cmd := m.space(strings.Fields(line)...)
	cmd.Dir, cmd.Env = m.dir, append(cmd.Env, "DOCKER_CONFIG="+m.dir)
	got := resultOf(cmd)
	m.locked(func() {}) // what the handlers wrote may be read from here on
	return got
}

func TestBuildSendsWhatIsMissingAndPrintsTheDigest(t *testing.T) {
	m := newMockBuilder(t, engine.BuildSucceeded, map[string]string{
		"Containerfile": "\ufeffFROM base\r\nCOPY . .\r\n", "Containerfile.dockerignore": "\ufeff*ignore\r\n# a comment\r\n/Containerfile\r\n*.json\r\n", ".dockerignore": "*",
		"known": "old", "new": "fresh", "twin": "fresh",
		"config.json": `{"auths": {"a.test": {"auth": "bWU6cHc="}, "other.test": {"auth": "bm86bm8="}}, "credHelpers": {"b.test": "absent"}}`,
	})
	got := m.run("template build -t app --build-arg FROM_HOST --build-arg UNSET --default-net none --deny x.test -m 1g")
	if got.code != 0 || got.stdout != string(mockTemplate.Digest)+"\n" || !strings.Contains(got.stderr, "sent 1 of 3 files") || !strings.Contains(got.stderr, "without a login to b.test") {
		t.Errorf("got %+v", got)
	}
	if c := m.create; c.Dockerfile != "FROM base\nCOPY . .\n" || fmt.Sprint(c.Args) != "map[FROM_HOST:here]" || c.DefaultPolicy == nil || len(c.NetworkDeny) != 1 || c.Resources.MemoryMiB != 1024 {
		t.Errorf("asked for %+v", c)
	}
	if !slices.Equal(m.listed, []string{"known", "new", "twin"}) || !slices.Equal(m.uploaded, []string{"fresh"}) {
		t.Errorf("listed %q, and uploaded %q", m.listed, m.uploaded)
	}
	if want := []engine.RegistryCredential{{Registry: "a.test", Username: "me", Password: "pw"}}; !slices.Equal(m.start.Credentials, want) {
		t.Errorf("sent the logins %+v", m.start.Credentials)
	}
}

func TestAFailedBuildNamesItsStep(t *testing.T) {
	m := newMockBuilder(t, engine.BuildFailed, map[string]string{"Dockerfile": "FROM base"})
	const want = "step 2 of 3, line 7: it exited with 2\n  RUN make\n  | no rule\n"
	if got := m.run("template build -t app"); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr, "\x1b") {
		t.Errorf("got %+v", got)
	}
	got := m.run("template build -t app --json")
	var event engine.BuildEvent
	for line := range strings.Lines(got.stdout) {
		check(t, json.Unmarshal([]byte(line), &event))
	}
	if got.code != 1 || event.Type != engine.BuildEnded {
		t.Errorf("got %+v", got)
	}
	for _, ref := range []string{"app:latest", engine.ShortID(mockBuild), string(mockBuild)} {
		if got := m.run("template logs " + ref); got.code != 0 || !strings.Contains(got.stdout, "  no rule\nThe build of app failed at step 2") {
			t.Errorf("%s: got %+v", ref, got)
		}
	}
}

func TestCtrlCCancelsABuild(t *testing.T) {
	m := newMockBuilder(t, engine.BuildRunning, map[string]string{"Dockerfile": "FROM base"})
	s := onTerminal(t, m.space("template", "build", m.dir, "-t", "app"))
	if shown := s.await("no rule"); strings.Contains(shown, "\x1b[2J") || strings.Contains(shown, "\x1b]") {
		t.Errorf("the terminal got %q", shown)
	}
	s.press("\x03")
	s.await("The build is canceled")
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != 130 || !strings.Contains(m.history(), ":cancel") {
		t.Errorf("%v after %s", s.cmd.ProcessState, m.history())
	}
}

func TestTemplateMistakes(t *testing.T) {
	m := newMockBuilder(t, engine.BuildSucceeded, map[string]string{"blank": "\ufeff \r\n", "empty": ""})
	for line, want := range map[string]result{
		"build":                     {code: 2, stderr: "add -t NAME"},
		"build -t App":              {code: 2, stderr: "lower-case"},
		"build -t a":                {code: 1, stderr: "no Dockerfile or Containerfile"},
		"build -t a blank":          {code: 1, stderr: "with -f"},
		"build -t a -f blank":       {code: 1, stderr: "blank is empty"},
		"build -t a -":              {code: 1, stderr: "stdin is empty"},
		"build -t a - -f blank":     {code: 2, stderr: "leave out -f"},
		"build -t a --build-arg =1": {code: 2, stderr: "--build-arg NAME=VALUE"},
		"pull localhost:5000/base":  {code: 2, stderr: "add -t NAME"},
		"import empty -t a":         {code: 1, stderr: "is empty"},
		"import . -t a":             {code: 1, stderr: "is a folder"},
		"export app --format zip":   {code: 2, stderr: "oci or rootfs"},
		"logs other":                {code: 1, stderr: "space template builds"},
	} {
		if got := m.run("template " + line); got.code != want.code || got.stdout != "" || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
	if history := m.history(); strings.Contains(history, "POST") {
		t.Errorf("a mistake changed something: %s", history)
	}
}

func TestAPulledTemplateIsNamedAfterItsImage(t *testing.T) {
	for image, want := range map[string]string{
		"alpine": "alpine", "docker.io/library/python:3.13": "python:3.13", "ghcr.io/acme/app:v1": "ghcr.io/acme/app:v1",
		"127.0.0.1:5000/team/app:v1": "team/app:v1", "alpine@" + string(mockTemplate.Digest): "alpine:sha256-000000000000",
	} {
		if got, err := templateNameOf(image); got != want {
			t.Errorf("%s: got %q, %v", image, got, err)
		}
	}
}

func TestARequestWaitsForAStockTemplate(t *testing.T) {
	for state, want := range map[engine.BuildState]result{engine.BuildSucceeded: {0, "", "is set to 2"}, engine.BuildFailed: {1, "", "| no rule"}} {
		m := newMockBuilder(t, state, nil)
		m.HandleFunc("PUT /v1/pools", func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(m.history(), "/events") {
				reply(engine.Pool{Size: 2})(w, r)
				return
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			reply(engine.Error{Code: engine.CodeServiceUnavailable, Retryable: true, Details: []engine.Detail{{Key: "build_id", Value: string(mockBuild)}}})(w, r)
		})
		if got := m.run("pool set nodejs 2"); got.code != want.code || got.stdout != "" || !strings.Contains(got.stderr, "first use") || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got %+v", state, got)
		}
	}
}

func TestRunTakesTheTemplatesCommand(t *testing.T) {
	m := newMockEngine(t, new(0))
	got := m.run("run app")
	m.locked(func() {
		if got.code != 0 || !slices.Equal(m.command.Command, []string{"serve", "--port", "80"}) {
			t.Errorf("got %+v after %q", got, m.command.Command)
		}
	})
	if got := m.run("run nodejs"); got.code != 125 || !strings.Contains(got.stderr, "no ENTRYPOINT or CMD") {
		t.Errorf("got %+v", got)
	}
}

func TestExportIsWholeOrAbsent(t *testing.T) {
	m := newMockBuilder(t, engine.BuildSucceeded, nil)
	m.HandleFunc("GET /v1/templates:export", func(w http.ResponseWriter, _ *http.Request) {
		if strings.Count(m.history(), ":export") > 1 {
			w.Header().Set("Content-Length", "100000")
		}
		_ = tar.NewWriter(w).Close()
	})
	for _, code := range []int{0, 1} { // the second is cut off, and leaves the first in place
		got := m.run("template export app -o app.tar")
		image, err := tarball.ImageFromPath(filepath.Join(m.dir, "app.tar"), nil)
		check(t, err)
		file, err := image.ConfigFile()
		left, dirErr := os.ReadDir(m.dir)
		check(t, err, dirErr, validate.Image(image))
		if got.code != code || len(left) != 1 || file.Config.User != "web" || !slices.Equal(file.Config.Env, []string{"A=b"}) {
			t.Errorf("got %+v, the files %v and %+v", got, left, file.Config)
		}
	}
	onTerminal(t, m.space("template", "export", "app")).await("add -o FILE")
}

func TestARefusedBuildPrintsNoEvents(t *testing.T) {
	m := newMockEngine(t, new(0))
	m.HandleFunc("POST /v1/builds", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		reply(engine.Error{Code: engine.CodeInvalidRequest, Message: "Dockerfile line 1: unknown instruction"})(w, r)
	})
	cmd := m.space("template", "build", "-", "-t", "app", "--json")
	cmd.Stdin = strings.NewReader("FORM base")
	if got := resultOf(cmd); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, "Dockerfile line 1: unknown instruction") {
		t.Errorf("got %+v", got)
	}
}
