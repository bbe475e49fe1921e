//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	it "example.com/space/e2e/imagetest"
	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestTemplateTakesDockersFlags(t *testing.T) {
	long(t)
	extra := newProject(t, projectFiles{"y": "from the folder", "unread": "", "Dockerfile": "FROM scratch\nCOPY y /in-template\n"})
	extra.build()
	p := newProject(t, projectFiles{"Dockerfile": `FROM nowhere:1
COPY --from=more y /y
COPY --from=built /in-template /
RUN --mount=from=more,source=y,target=/tmp/y --mount=type=ssh cp /tmp/y /home/user/bound
`})
	idFile, other := filepath.Join(t.TempDir(), "id"), unique("other")
	flags := []string{
		"--build-context", "more=" + extra.dir, "--build-context", "built=" + extra.name, "--build-context", "nowhere:1=docker-image://base",
		"--platform", "linux/amd64", "-t", "localhost:5000/" + other + ":v1", "--label", "a=b c", "--iidfile", idFile,
	}
	built := p.start(append(flags, "-q")...).Wait()
	digest := p.tagged().Digest
	built.Is(0, string(digest)+"\n", "")
	written, err := os.ReadFile(idFile)
	h.Check(t, err)
	h.Equal(t, "the digests", []engine.Digest{engine.Digest(written), inspectTemplate(t, other+":v1").Digest}, []engine.Digest{digest, digest})
	h.Equal(t, "the label", p.tagged().Manifest.Config.Labels["a"], "b c")
	h.Equal(t, "the files", space.Must(t, "run", p.name, "--", "cat", "/y", "/in-template", "bound"), strings.Repeat("from the folder", 3))
	h.Contains(t, p.start(append(flags, "--progress", "plain")...).Wait().Stderr, "Context more: sent 0 of 1 files", "[3/7] cached")

	p.start("--platform", "linux/arm64").Wait().Fails(2, "linux/amd64")
	p.start("--build-context", "more=typo", "--iidfile", idFile).Wait().Fails(1, "neither a folder nor a template")
	p.start("--secret", "id=a,env=NOT_SET_ANYWHERE").Wait().Fails(2, "NOT_SET_ANYWHERE")
}

func TestTemplateFileSecretIsLeftNowhere(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "secrets")
	own.Up(t)
	inFile, inVariable, planted := unique("file")+unique(""), unique("variable")+unique(""), unique("planted")
	p := newProject(t, projectFiles{"cfg": inFile + "\n", "Dockerfile": `FROM base
RUN --mount=type=secret,id=cfg,required,uid=1000 --mount=type=secret,id=token,env=TOKEN \
    cat /run/secrets/cfg; echo "$TOKEN"; cat /run/secrets/cfg | wc -c >size; stat -c %a /run/secrets/cfg >>size; echo ` + planted + ` >planted
RUN test ! -e /run/secrets && test -z "$TOKEN"
ARG FAIL
RUN --mount=type=secret,id=cfg,uid=1000 cat /run/secrets/cfg; test -z "$FAIL"
`})
	build := func(flags ...string) h.Result {
		cmd := own.Command(append([]string{"template", "build", p.dir, "-t", "app", "--memory", "256m",
			"--secret", "id=cfg,src=" + filepath.Join(p.dir, "cfg"), "--secret", "id=token,env=HELD"}, flags...)...)
		cmd.Env = append(cmd.Env, "HELD="+inVariable)
		return h.Start(t, cmd).Wait()
	}
	built := build("--start", "sleep 1000", "--ready", "true")
	built.OK()
	h.Contains(t, built.Stderr, strings.Repeat("*", len(inFile)), strings.Repeat("*", len(inVariable)))
	build("--build-arg", "FAIL=1").Fails(1, "space template debug", "--secret id=token,env=HELD")
	h.Equal(t, "what the step saw", own.Must(t, "run", "app", "--", "cat", "size"), fmt.Sprint(len(inFile)+1, "\n400"))
	h.Equal(t, "found", own.Host(t).FindInHome(inFile, inVariable, planted), []string{planted})
}

func TestTemplateStepSignsWithAnSSHAgent(t *testing.T) {
	long(t)
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("needs ssh-keygen on the host")
	}
	p := newProject(t, projectFiles{"Dockerfile": `FROM base
RUN --mount=type=ssh,required,uid=1000 ssh-add -L >key.pub && echo ` + unique("text") + ` >text && ssh-keygen -Y sign -n test -f key.pub text && \
    ! ssh-add -D && ssh-keygen -Y check-novalidate -n test -s text.sig <text
RUN test -z "$SSH_AUTH_SOCK" && test ! -e /run/buildkit
`})
	key := filepath.Join(t.TempDir(), "key")
	h.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key).OK()
	p.start().Wait().Fails(1, "line 2", "--ssh default")
	p.build("--ssh", "default="+key)
	h.Equal(t, "the key", space.Must(t, "run", p.name, "--", "cat", "key.pub"), h.Run(t, "cat", key+".pub").OK())
}

func TestTemplateFailedStepOpensAShell(t *testing.T) {
	long(t)
	p := newProject(t, projectFiles{"bound": "from the context", "Dockerfile": `FROM base
WORKDIR /home/user/app
ARG WHO=someone
RUN --mount=source=bound,target=/mnt/bound --mount=type=cache,target=/cache,mode=777,id=` + unique("cache") + ` echo half >made; echo kept >/cache/c; false
`})
	terminal := space.Terminal(t, "template", "build", p.dir, "-t", p.name, "--debug")
	terminal.Expect("user@build")
	terminal.Type("echo \"$WHO|$(id -un)|$PWD|$(cat made /mnt/bound /cache/c | xargs)\"; rm made\r")
	terminal.Expect("someone|user|/home/user/app|half from the contextkept")
	terminal.Type("\x1b[A\x1b[A\x05; echo again $((6*7)) $(cat made)\r")
	terminal.Expect("again 42 half")
	terminal.Type("rm made; exit\r")
	ended := terminal.Wait()
	h.Equal(t, "the exit code", ended.Code, 1)

	later := strings.Fields(regexp.MustCompile(`template debug \S+`).FindString(ended.Stdout))
	space.Pipe(t, "cat made; exit 5", later...).Is(5, "half\n", "")

	p.write(projectFiles{"Dockerfile": "FROM base\nENV A=1\nCOPY --chown=nobody-here bound /\n"})
	p.start().Wait().Fails(1, "space template debug")
	space.Pipe(t, "echo $A", "template", "debug", p.name).Is(0, "1\n", "")
	p.write(projectFiles{"Dockerfile": "FROM base\nENV A=2\n"})
	p.start("--start", "exit 3").Wait().Fails(1, "space template debug")
	space.Pipe(t, "echo $A; cat $HISTFILE", "template", "debug", p.name).Is(0, "2\nexit 3\n", "")
}

// Each stage's step ends only once the other's has begun.
func TestTemplateStagesBuildAtOnce(t *testing.T) {
	h.Long(t)
	direct(t)
	var both sync.WaitGroup
	both.Add(2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		both.Done()
		met := make(chan struct{})
		go func() { both.Wait(); close(met) }()
		select {
		case <-met:
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	host := asHost(t, server)
	meet := func(name string) string {
		return fmt.Sprintf("RUN --mount=type=cache,target=/%s curl -fsS -m 100 %s/%s && echo %[1]s >%[1]s\n", name, host, unique(""))
	}
	p := newProject(t, projectFiles{"Dockerfile": "FROM base AS one\n" + meet("a") + "FROM base\n" + meet("b") + "COPY --from=one /home/user/a .\n"})
	p.build("--allow", host)
	space.Run(t, "run", p.name, "--", "cat", "a", "b").Is(0, "a\nb\n", "")
}

// asHost is where a sandbox finds a server on loopback.
func asHost(t *testing.T, server *httptest.Server) string {
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	h.Check(t, err)
	return net.JoinHostPort(engine.HostName, port)
}

func TestTemplateAddsAGitRepository(t *testing.T) {
	h.Long(t)
	direct(t)
	repo := newProject(t, projectFiles{"app.git/docs/page": "first"})
	git := func(args ...string) string {
		return h.Run(t, "git", append([]string{"-C", repo.dir + "/app.git", "-c", "user.name=Test", "-c", "user.email=test@example.test"}, args...)...).OK()
	}
	commit := func() { git("add", "."); git("commit", "--no-gpg-sign", "-m", "Change") }
	git("init", "--quiet")
	commit()
	git("tag", "v1")
	program, err := exec.LookPath("git")
	h.Check(t, err)
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.dir, "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()
	host := asHost(t, server)
	p := newProject(t, projectFiles{"Dockerfile": `FROM base AS base
ARG REPO=http://` + host + `/app.git
ADD --keep-git-dir --checksum=` + git("rev-parse", "--short", "HEAD") + ` --chown=user $REPO#v1 /pinned
ADD $REPO#:docs /latest
`})
	p.start("--net", "none").Wait().Fails(1, "the network refused")
	p.build("--allow", host)
	_, ran := p.build("--allow", host)
	h.Equal(t, "what an unchanged build ran", ran, []string{"git ls-remote http://" + host + "/app.git"})
	repo.write(projectFiles{"app.git/docs/page": "second"})
	commit()
	p.build("--allow", host)
	space.Run(t, "run", p.name, "--", "sh", "-c", "git -C /pinned describe --tags; ls -A /latest; cat /pinned/docs/page /latest/page").
		Is(0, "v1\npage\nfirstsecond", "")
}

func TestTemplateRunsTriggersAndTheRarerFlagsOfRun(t *testing.T) {
	long(t)
	registry, name := startLocalRegistry(t), unique("triggers")
	registry.Push(t, name+":1", it.Image(t, "amd64", v1.Config{OnBuild: []string{"COPY note /from-image"}}, it.Layer(t, it.Tar(t, it.Dir("etc")))))
	parent := newProject(t, projectFiles{"Dockerfile": "FROM base\nUSER root\nONBUILD COPY note /from-template\n"})
	parent.build()
	p := newProject(t, projectFiles{"note": unique("note"), "Dockerfile": `FROM ` + registry.name + "/" + name + `:1 AS image
FROM ` + parent.name + `
RUN --security=insecure --network=host --device=optional test -b /dev/vda && test -c /dev/kmsg
RUN --mount=type=cache,from=image,target=/seeded test ! -e /dev/vda && cmp /seeded/from-image /from-template
HEALTHCHECK CMD ["test", "-e", "/tmp/is up"]
`})
	events := jsonLines[engine.BuildEvent](t, registry.template("build", p.dir, "-t", p.name, "--json", "--start", "sleep 3; touch '/tmp/is up'").OK())
	h.Equal(t, "the first event that ends a build", slices.IndexFunc(events, func(e engine.BuildEvent) bool { return e.Build != nil }), len(events)-1)
	h.Equal(t, "the triggers that are left", p.tagged().Manifest.Config.OnBuild, nil)
	space.Run(t, "run", p.name, "--", "ls", "/tmp").Is(0, "is up\n", "")
}
