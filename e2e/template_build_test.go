//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// project is a folder with a Dockerfile, and the name of the template that it builds.
type project struct {
	t         *testing.T
	dir, name string
}

type projectFiles map[string]string

func newProject(t *testing.T, files projectFiles) project {
	p := project{t: t, dir: t.TempDir(), name: unique("built")}
	p.write(files)
	return p
}

func (p project) write(files projectFiles) {
	p.t.Helper()
	for name, content := range files {
		path := filepath.Join(p.dir, name)
		h.Check(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
		h.Check(p.t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func (p project) start(flags ...string) *h.Process {
	p.t.Helper()
	return h.Start(p.t, space.Command(append([]string{"template", "build", p.dir, "-t", p.name}, flags...)...))
}

// build returns the digest of a build that has to succeed, and the instructions that were not taken from the cache.
func (p project) build(flags ...string) (digest engine.Digest, ran []string) {
	p.t.Helper()
	events := jsonLines[engine.BuildEvent](p.t, p.start(append(flags, "--json")...).Wait().OK())
	return *events[len(events)-1].Build.Digest, stepsThatRan(events)
}

func stepsThatRan(events []engine.BuildEvent) (ran []string) {
	for _, event := range events {
		if event.Type == engine.BuildStepFinished && !event.Cached && event.Step.Line > 0 {
			ran = append(ran, event.Step.Instruction)
		}
	}
	return ran
}

func (p project) tagged() engine.Template {
	p.t.Helper()
	return h.Decode[engine.Template](p.t, space.Must(p.t, "template", "inspect", p.name, "--json"))
}

// The package is made in the first stage, since the Kind rig reaches no mirror.
const webDockerfile = `FROM base AS package
USER root
COPY package /package
RUN chmod 755 /package/usr/bin/greet && dpkg-deb --root-owner-group -Znone --build /package /greet.deb

FROM base AS unused
RUN false

FROM base
USER root
RUN --mount=from=package,source=/greet.deb,target=/tmp/greet.deb apt-get install --yes /tmp/greet.deb
ARG WHO=nobody
ENV A=1 B="x y" C=3
COPY --from=package /package/DEBIAN/control /srv/
COPY --chown=user:user --chmod=640 a.txt b.txt /srv/
RUN greet "$WHO" >/srv/index.html
USER user
WORKDIR /srv
EXPOSE 8000
LABEL purpose=test
HEALTHCHECK CMD curl localhost:8000
VOLUME /data
STOPSIGNAL SIGINT
ENTRYPOINT ["greet"]
CMD ["by default"]
`

func TestTemplateWakesWithItsServerListening(t *testing.T) {
	quick(t)
	p := newProject(t, projectFiles{
		"Dockerfile": webDockerfile, "a.txt": "a", "b.txt": "b",
		"package/DEBIAN/control": "Package: greet\nVersion: 1.0\nArchitecture: all\nMaintainer: root\nDescription: greets\n",
		"package/usr/bin/greet":  "#!/bin/sh\necho \"hello $1\"\n",
	})
	digest := p.start("--build-arg", "WHO=world", "--net", "none", "--memory", "512m",
		"--start", "exec python3 -u -m http.server 8000", "--ready", "curl -fsS localhost:8000").Wait().OK()
	h.Equal(t, "stdout", engine.Digest(digest), p.tagged().Digest)

	s := space.Create(t, p.name)
	h.Equal(t, "the first answer", s.Sh("curl -fsS localhost:8000"), "hello world")
	h.Equal(t, "the command's defaults", s.Sh(`echo "$A|$B|$C|${WHO-unset}|$(id -un)|$PWD"`), "1|x y|3|unset|user|/srv")
	h.Equal(t, "the copies", s.Sh("stat -c '%n %U %a' a.txt b.txt control"), "a.txt user 640\nb.txt user 640\ncontrol root 644")
	h.Equal(t, "what the mount left", s.Sh("ls -A /tmp"), "")
	h.Contains(t, s.Sh("dpkg --status greet"), "install ok installed")
	described := s.Inspect()
	h.Equal(t, "the sandbox's release", string(*described.TemplateDigest), digest)
	h.Equal(t, "the sandbox's memory", described.Resources.MemoryMiB, 512)
	h.Eventually(t, "the server's output is in the logs", func() bool {
		logs := space.Run(t, "logs", s.ID)
		return strings.Contains(logs.Stdout+logs.Stderr, "GET / HTTP")
	})
	space.Run(t, "run", p.name).Is(0, "hello by default\n", "")
	config := p.tagged().Manifest.Config
	h.Equal(t, "what is recorded", []string{config.Labels["purpose"], config.ExposedPorts[0], config.Volumes[0], config.StopSignal},
		[]string{"test", "8000/tcp", "/data", "SIGINT"})

	space.Must(t, "restart", s.ID)
	s.Await("curl -fsS localhost:8000")
}

func TestTemplateCacheRunsOnlyWhatFollowsAChange(t *testing.T) {
	long(t)
	dockerfile := `FROM base
USER root
COPY early /
RUN --mount=type=cache,id=` + unique("cache") + `,target=/cache echo one >>/cache/log && cp /cache/log /first
COPY . /app
RUN <<END
ls -A /app >/listing
END
`
	asWindowsSavesIt := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	p := newProject(t, projectFiles{
		"Dockerfile": asWindowsSavesIt(dockerfile), ".dockerignore": asWindowsSavesIt("secret.env\nDockerfile\n.dockerignore\n"),
		"early": unique("early"), "late": "1", "secret.env": "KEY=1",
	})
	built, _ := p.build()

	p.write(projectFiles{"secret.env": "KEY=2", "late": "1"})
	again, ran := p.build()
	h.Equal(t, "the digest of an unchanged build", again, built)
	h.Equal(t, "what an unchanged build ran", ran, nil)

	p.write(projectFiles{"late": "2"})
	changed, ran := p.build()
	h.Equal(t, "the steps that ran", len(ran), 2)
	h.Contains(t, strings.Join(ran, "\n"), "COPY . /app", "RUN <<END")
	h.Equal(t, "a change gave the same digest", changed == built, false)
	space.Run(t, "run", p.name, "--", "cat", "/first", "/listing", "/app/late").Is(0, "one\nearly\nlate\n2", "")

	p.write(projectFiles{"early": unique("early")})
	p.build()
	space.Run(t, "run", p.name, "--", "cat", "/first").Is(0, "one\none\n", "")
}

// This test is not parallel, because a prune would remove other tests' untagged releases.
func TestTemplateRebuildStoresOnlyTheChange(t *testing.T) {
	h.Long(t)
	p := newProject(t, projectFiles{
		"Dockerfile": "FROM base\nRUN head -c 4M /dev/urandom >" + unique("noise") + "\nCOPY mark .\n", "mark": "0",
	})
	p.build()
	first := p.tagged().Manifest
	for _, mark := range []string{"1", "2"} {
		space.Must(t, "prune")
		p.write(projectFiles{"mark": mark})
		p.build()
		rebuilt := p.tagged().Manifest
		h.Equal(t, "the rebuild's parents", rebuilt.Parents, first.Chain())
		h.Equal(t, "it stored under 100 KiB", rebuilt.Rootfs.Size < 100<<10, true)
		space.Run(t, "run", p.name, "--", "sh", "-c", "cat noise* | wc -c; cat mark").Is(0, "4194304\n"+mark, "")
	}
}

// Such a stage's VM has no root disk. With many sources it also has more drives than a warm VM.
func TestTemplateStageWithOnlyCopies(t *testing.T) {
	long(t)
	var stages, copies string
	for _, name := range []string{"a", "b", "c", "d"} {
		stages += "FROM scratch AS " + name + "\nCOPY mark /" + name + "\n"
		copies += "COPY --from=" + name + " --chown=user /" + name + " .\n"
	}
	p := newProject(t, projectFiles{"Dockerfile": stages + "FROM base\nWORKDIR /all\n" + copies, "mark": unique("mark")})
	p.build()
	space.Run(t, "run", p.name, "--", "sh", "-c", "stat -c %n:%U *").Is(0, "a:user\nb:user\nc:user\nd:user\n", "")
}

func TestTemplateFailuresNameTheirCauseAndKeepTheTag(t *testing.T) {
	long(t)
	p := newProject(t, projectFiles{"Dockerfile": "FROM base\nENV GOOD=yes\n"})
	good, _ := p.build()
	h.Check(t, os.Symlink("/etc/hostname", filepath.Join(p.dir, "link")))
	for _, bad := range []struct {
		dockerfile string
		flags      []string
		says       []string
	}{
		{"FROM base\nRUNN true\n", nil, []string{"line 2", "RUNN"}},
		{"FROM base\n\nRUN --device=gpu,required true\n", nil, []string{"line 3", "--device"}},
		{"FROM base\nCOPY missing.txt /\n", nil, []string{"line 2", "missing.txt"}},
		{"FROM base\nCOPY ../outside /\n", nil, []string{"line 2", "outside"}},
		{"FROM base\nCOPY link /\n", nil, []string{"line 2", "link"}},
		{"FROM base\n", []string{"--target", "nowhere"}, []string{"nowhere"}},
		{"FROM base\n# why\nRUN printf 'last %s\\033]0;title\\007\\n' words; exit 7\n", nil, []string{"line 3", "last words", "7"}},
		{"FROM base\nRUN curl -fsS http://refused.invalid/\n", []string{"--net", "none"}, []string{"line 2", "refused.invalid"}},
		{"FROM base\nRUN fallocate -l 3G big\n", []string{"--disk", "2g"}, []string{"line 2", "No space left"}},
		{"FROM base\n", []string{"--start", "echo cannot $((6*7)) >&2; exit 3", "--ready", "false"}, []string{"cannot 42"}},
	} {
		p.write(projectFiles{"Dockerfile": bad.dockerfile})
		result := p.start(bad.flags...).Wait()
		result.Fails(1, bad.says...)
		h.Equal(t, "an escape sequence reached stderr", strings.Contains(result.Stderr, "\x1b"), false)
	}
	h.Equal(t, "the tag", p.tagged().Digest, good)
}

func TestTemplateBuildIsCanceledByCtrlC(t *testing.T) {
	long(t)
	name := unique("canceled")
	cmd := space.Command("template", "build", "-", "-t", name, "--json")
	cmd.Stdin = strings.NewReader("FROM base\nRUN echo began $((6*7)); sleep 1000\n")
	build := h.Start(t, cmd)
	build.Expect("began 42")
	build.Signal(os.Interrupt)
	result := build.Wait()
	h.Equal(t, "the exit code", result.Code, 130)

	builds := h.Decode[[]engine.Build](t, space.Must(t, "template", "builds", "--json"))
	canceled := builds[slices.IndexFunc(builds, func(b engine.Build) bool { return b.Template == name })]
	h.Equal(t, "the build's state", canceled.State, engine.BuildCanceled)
	logs := space.Run(t, "template", "logs", string(canceled.ID))
	h.Contains(t, logs.Stdout+logs.Stderr, "began 42")
	space.Run(t, "template", "inspect", name).Fails(1, "does not exist")
}

func TestTemplateBuildsOfOneTagAtOnceBothEndWell(t *testing.T) {
	long(t)
	p := newProject(t, projectFiles{"Dockerfile": "FROM base\nARG N\nRUN --mount=type=cache,target=/cache,mode=777 echo $N | tee -a /cache/log >n\n"})
	builds := []*h.Process{p.start("--build-arg", "N=0"), p.start("--build-arg", "N=1")}
	digests := []string{builds[0].Wait().OK(), builds[1].Wait().OK()}
	h.Equal(t, "the tag is at one of them", slices.Contains(digests, string(p.tagged().Digest)), true)
	for n, digest := range digests {
		h.Equal(t, "what the build wrote", space.Must(t, "run", p.name+"@"+digest, "--", "cat", "n"), strconv.Itoa(n))
	}
}

// This test is not parallel, because a prune would remove other tests' untagged releases.
func TestTemplateRemovalSparesWhatSandboxesNeed(t *testing.T) {
	h.Long(t)
	p := newProject(t, projectFiles{"Dockerfile": "FROM base\nCOPY mark .\n", "mark": unique("mark")})
	digest, _ := p.build()
	space.Must(t, "template", "tag", p.name, p.name+":kept")
	s := space.Create(t, p.name+":kept")
	space.Must(t, "template", "rm", p.name, p.name+":kept")
	space.Run(t, "create", p.name).Fails(1, "does not exist")

	pruned := func() []engine.Digest {
		return h.Decode[engine.Pruned](t, space.Must(t, "prune", "--all", "--json")).Releases
	}
	h.Equal(t, "a release in use was pruned", slices.Contains(pruned(), digest), false)
	space.Must(t, "restart", s.ID)
	h.Contains(t, s.Sh("cat mark"), "mark-")

	space.Must(t, "rm", s.ID)
	h.Equal(t, "an unused release was pruned", slices.Contains(pruned(), digest), true)
	space.Run(t, "create", p.name+"@"+string(digest)).Fails(1, "does not exist")
	space.Run(t, "run", "--", "true").Is(0, "", "")
}
