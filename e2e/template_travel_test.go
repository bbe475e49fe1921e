//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestTemplateIsPushedInLayersAndPulledBackWhole(t *testing.T) {
	long(t)
	registry := startLocalRegistry(t)
	p := newProject(t, projectFiles{"noise": randomBytes(6 << 20), "page": "1", "Dockerfile": `FROM base
WORKDIR /home/user/app
COPY noise .
RUN cp noise linked && ln linked ../also && chmod 750 .
COPY page .
`})
	ref := registry.name + "/" + p.name + ":1"
	push := func() (pushed struct{ Size, Sent int64 }) {
		p.build("--start", "exec python3 -m http.server 8000", "--ready", "curl -fs localhost:8000/page", "--memory", "384m", "--default-net", "none")
		return h.Decode[struct{ Size, Sent int64 }](t, registry.template("push", p.name, ref, "--json").OK())
	}
	first := push()
	p.write(projectFiles{"page": "2"})
	second := push()
	h.Equal(t, "a small change pushed under 2% of the image", second.Sent > 0 && second.Sent < first.Size/50, true)

	registry.template("pull", ref, "-t", p.name+":back").OK()
	h.Equal(t, "the configuration", inspectTemplate(t, p.name+":back").Manifest.Config, p.tagged().Manifest.Config)
	const describe = `curl -fsS localhost:8000/page; stat -c '%n %a %U %h %Y' . linked /usr/bin; cat noise /usr/bin/* 2>/dev/null | cksum`
	h.Equal(t, "the files", space.Must(t, "run", p.name+":back", "--", "sh", "-c", describe), space.Must(t, "run", p.name, "--", "sh", "-c", describe))
	registry.logins = t.TempDir()
	registry.template("push", p.name, ref).Fails(1, "docker login "+registry.name)
}

func TestTemplateCacheSparesAFreshEngineEveryStep(t *testing.T) {
	h.Long(t)
	direct(t)
	registry, folder := startLocalRegistry(t), filepath.Join(t.TempDir(), "cache")
	p := newProject(t, projectFiles{"early": unique("early"), "late": "1", "Dockerfile": `FROM base AS tools
COPY early .
RUN head -c 9 /dev/urandom | base64 >random
FROM base
COPY --from=tools /home/user/random .
COPY late .
`})
	inRegistry := registry.name + "/" + p.name + ":cache"
	registry.template("build", p.dir, "-t", p.name, "--cache-from", folder, "--cache-to", "type=local,dest="+folder, "--cache-to", inRegistry).OK()
	random := space.Must(t, "run", p.name, "--", "cat", "random")

	fresh := suite.OwnEngine(t, "fresh")
	fresh.Up(t)
	build := func(flags ...string) (ran []string) {
		cmd := fresh.Command(append([]string{"template", "build", p.dir, "-t", "app", "--json"}, flags...)...)
		cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+registry.logins)
		return stepsThatRan(jsonLines[engine.BuildEvent](t, h.Start(t, cmd).Wait().OK()))
	}
	h.Equal(t, "what ran with the registry's cache", build("--cache-from", "type=registry,ref="+inRegistry), nil)
	fresh.Run(t, "run", "app", "--", "cat", "random").Is(0, random+"\n", "")

	p.write(projectFiles{"late": "2"})
	h.Equal(t, "what ran after a change", build("--cache-from", folder, "--cache-to", folder), []string{"COPY late ."})
	fresh.Must(t, "prune", "--all")
	h.Equal(t, "what ran with a cache that was exported again", build("--cache-from", folder), nil)
	fresh.Run(t, "run", "app", "--", "cat", "random", "late").Is(0, random+"\n2", "")

	files, err := filepath.Glob(folder + "/[0-9a-f]*")
	h.Check(t, err)
	h.Equal(t, "the folder's files", len(files), 5)
	for _, file := range files {
		h.Check(t, os.Truncate(file, 10))
	}
	fresh.Must(t, "prune", "--all")
	h.Equal(t, "a damaged cache is passed over", slices.Contains(build("--cache-from", folder), "COPY early ."), true)
}

func TestExampleOfACIJob(t *testing.T) {
	long(t)
	registry := startLocalRegistry(t)
	p := newProject(t, projectFiles{"Dockerfile": "FROM scratch\nCOPY busybox /bin/true\n", "busybox": busybox(t)})
	h.Check(t, os.Chmod(filepath.Join(p.dir, "busybox"), 0o755))
	image := registry.name + "/" + p.name
	job := func(check string) h.Result {
		return asReader(t, space, "sh ci/build-template.sh "+p.dir+" "+image+" v1 "+check, "DOCKER_CONFIG="+registry.logins)
	}
	h.Equal(t, "a failed check stops the job", job("/bin/missing").Code, 127)
	registry.template("pull", image+":v1").Fails(1, "no such image")
	pushed := job("/bin/true")
	h.Contains(t, pushed.Stderr, "[2/4] cached")
	registry.template("pull", pushed.OK(), "-t", p.name+":pulled").OK()
	space.Run(t, "run", p.name+":pulled", "--", "/bin/true").Is(0, "", "")
}
