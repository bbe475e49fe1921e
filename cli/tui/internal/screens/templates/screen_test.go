package templates

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/space/cli/tui/internal/commandtest"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cli/tui/internal/ui/uitest"
	"example.com/space/engine"
)

const hostile = "界面\x1b[2J\x1b]0;title\a\u202e"

func init() { time.Local = time.UTC }

var step = &engine.BuildStep{Number: 2, Total: 3, Line: 2, Instruction: "RUN make " + hostile}

func template(name string, config engine.ImageConfig) engine.Change {
	return engine.Change{Template: &engine.Template{
		Name: name, Tag: engine.DefaultTag, Digest: engine.DigestFromSum(fmt.Appendf(nil, "%-32s", name)), CreatedAt: uitest.Now.Add(-3 * time.Hour),
		Manifest: engine.Manifest{Rootfs: engine.Rootfs{Size: 180 << 20, ImageSize: 1 << 30}, Config: config},
	}}
}

func newRig(t *testing.T, mux *http.ServeMux, more ...engine.Change) *uitest.Rig {
	app := template("app", engine.ImageConfig{
		User: "web", Workdir: "/srv", Cmd: []string{"serve", "--port", "80"}, Env: map[string]string{"LANG": "C.UTF-8", "MOTD": hostile},
	})
	rig := uitest.New(t, append(more, app, template("base", engine.ImageConfig{}),
		engine.Change{Sandbox: &engine.Sandbox{ID: "sbx_1", Name: new(hostile), TemplateDigest: &app.Template.Digest}},
		engine.Change{Status: &engine.Status{Pools: []engine.Pool{{Template: "app", Size: 4, Ready: 3}}}})...)
	rig.Env.Client = commandtest.Serve(t, mux)
	rig.Show(New(rig.Env), ui.Target{})
	return rig
}

// serveBuild sends the start of a build, and its end once there is one.
func serveBuild(mux *http.ServeMux, ended func() <-chan engine.Build) {
	mux.HandleFunc("GET /v1/builds/bld_1/events", func(w http.ResponseWriter, r *http.Request) {
		send := func(events ...engine.BuildEvent) {
			for _, event := range events {
				event.Time = uitest.Now.Add(-4 * time.Second)
				data, _ := json.Marshal(event)
				fmt.Fprintf(w, "data: %s\n\n", data)
			}
			_ = http.NewResponseController(w).Flush()
		}
		from := &engine.BuildStep{Number: 1, Total: 3, Instruction: "FROM base"}
		send(engine.BuildEvent{Type: engine.BuildStepStarted, Step: from}, engine.BuildEvent{Type: engine.BuildStepFinished, Step: from, Cached: true},
			engine.BuildEvent{Type: engine.BuildStepStarted, Step: step},
			engine.BuildEvent{Type: engine.BuildTransfer, Transfer: &engine.Transfer{Name: "layer", Bytes: 3 << 20, Total: 8 << 20}},
			engine.BuildEvent{Type: engine.BuildOutput, Text: hostile + "\n10%\rcompiling"})
		select {
		case build := <-ended():
			send(engine.BuildEvent{Type: engine.BuildEnded, Build: &build})
		case <-r.Context().Done():
		}
	})
}

func TestListInspectAndStates(t *testing.T) {
	rig := newRig(t, http.NewServeMux())
	rig.Golden("list")
	rig.Press("enter")
	rig.Golden("inspect")

	rig = uitest.New(t)
	rig.Show(New(rig.Env), ui.Target{})
	rig.Golden("empty")
	rig.Env.State.Connections = 0
	rig.Golden("loading")
}

func TestABuildFromElsewhereIsFollowedToItsFailure(t *testing.T) {
	mux, ended := http.NewServeMux(), make(chan engine.Build)
	serveBuild(mux, func() <-chan engine.Build { return ended })
	running := engine.Build{ID: "bld_1", Template: "api:v2", State: engine.BuildRunning, CreatedAt: uitest.Now}
	rig := newRig(t, mux, engine.Change{Build: &running})
	rig.Await("compiling")
	rig.Golden("building")

	failed := running
	failed.State, failed.EndedAt, failed.Failure = engine.BuildFailed, new(uitest.Now.Add(time.Second)), &engine.BuildFailure{Step: step, Message: "it exited with 2"}
	ended <- failed
	rig.Apply(engine.Change{Build: &failed})
	rig.Await("✗ [2/3]")
	rig.Golden("failed")
	rig.Press("l")
	if target := rig.Stage.TakeJump(); target == nil || *target != (ui.Target{Tab: ui.Logs, Build: "bld_1"}) {
		t.Errorf("l goes to %+v", target)
	}
}

func TestTheFormKeepsItsTextAndItsBuildCanBeCanceled(t *testing.T) {
	mux, canceled, created := http.NewServeMux(), make(chan struct{}), make(chan engine.CreateBuild, 1)
	serveBuild(mux, func() <-chan engine.Build {
		ended := make(chan engine.Build, 1)
		select {
		case <-canceled:
			ended <- engine.Build{ID: "bld_1", Template: "web", State: engine.BuildCanceled}
		default:
		}
		return ended
	})
	mux.HandleFunc("POST /v1/builds", func(w http.ResponseWriter, r *http.Request) {
		var create engine.CreateBuild
		_ = json.NewDecoder(r.Body).Decode(&create)
		created <- create
		_ = json.NewEncoder(w).Encode(engine.Build{ID: "bld_1"})
	})
	mux.HandleFunc("POST /v1/builds/bld_1:start", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /v1/builds/bld_1:cancel", func(http.ResponseWriter, *http.Request) { close(canceled) })
	rig, dir := newRig(t, mux), t.TempDir()
	rig.Press("n")
	rig.Golden("form")
	rig.Type(dir)
	rig.Press("tab", "w", "e", "b", "enter")
	rig.Await("there is no Dockerfile")
	rig.Await("› app:latest")
	if err := os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM base"), 0o644); err != nil {
		t.Fatal(err)
	}
	rig.Press("enter")
	rig.Await("compiling")
	if create := <-created; create.Template != "web" || create.Dockerfile != "FROM base" {
		t.Errorf("got %+v", create)
	}
	rig.Press("x", "y")
	rig.Await("The build is canceled, and web is unchanged.")
}

func TestDeleteAsksFirstAndThePoolChecksItsSize(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("DELETE /v1/templates", func(w http.ResponseWriter, r *http.Request) { commandtest.Refuse(w, "not "+r.FormValue("ref")) })
	mux.HandleFunc("/v1/pools", func(w http.ResponseWriter, r *http.Request) {
		var set engine.SetPool
		if _ = json.NewDecoder(r.Body).Decode(&set); set != (engine.SetPool{Template: "app", Size: 2}) {
			t.Errorf("got %+v", set)
		}
		_ = json.NewEncoder(w).Encode(engine.Pool{})
	})
	rig := newRig(t, mux)
	rig.Press("d")
	rig.Golden("delete")
	rig.Press("y")
	rig.Await("Cannot delete app:latest: not app:latest")
	rig.Press("p", "-", "1", "enter")
	rig.Await("from 0 to 256")
	rig.Press("backspace", "backspace", "2", "enter")
	rig.Await("The pool of app is set to 2.")
}
