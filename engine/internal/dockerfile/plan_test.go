package dockerfile

import (
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

type values = map[string]string

func baseConfig() engine.ImageConfig {
	return engine.ImageConfig{
		Env: values{"PATH": "/bin", "APP": "/app"}, User: "web", Workdir: "/srv", Cmd: []string{"serve"},
		Labels: values{"from": "base"}, Resources: engine.Resources{VCPU: 3},
	}
}

func plan(t *testing.T, text string, args values) []Stage {
	t.Helper()
	bases := map[string]engine.ImageConfig{"base": baseConfig()}
	stages, err := parse(t, text, args, "").Plan(bases)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	expect(t, "the base's configuration", bases["base"], baseConfig())
	return stages
}

func last[T any](all []T) T { return all[len(all)-1] }

func lastStep(t *testing.T, text string, args values) Step {
	t.Helper()
	return last(last(plan(t, text, args)).Steps)
}

func TestVariablesOfRun(t *testing.T) {
	for _, c := range []struct {
		text       string
		args, want values
	}{
		{text: "FROM scratch\nENV A=1 B=\"x y\" C=3", want: values{"A": "1", "B": "x y", "C": "3"}},
		{text: "FROM scratch\nENV A one two\nENV A=new B=$A", want: values{"A": "new", "B": "one two"}},
		{text: "ARG G=1 H=2\nFROM scratch\nARG G\nARG NONE\nARG TARGETARCH", want: values{"G": "1", "TARGETARCH": "amd64"}},
		{text: "FROM scratch\nARG A=1\nARG B=${A}x", args: values{"A": "$2", "C": "3"}, want: values{"A": "$2", "B": "$2x"}},
		{text: "FROM scratch\nARG A\nENV A=fixed", args: values{"A": "given"}, want: values{"A": "fixed"}},
		{text: "FROM scratch AS a\nARG A=1\nFROM a", want: values{"A": "1"}},
		{text: "FROM scratch AS a\nARG A=1\nFROM scratch\nCOPY --from=a x x", want: values{}},
		{text: "FROM base\nENV PATH=$APP/bin:$PATH", want: values{"APP": "/app", "PATH": "/app/bin:/bin"}},
	} {
		if c.want["PATH"] == "" {
			c.want["PATH"] = defaultPath
		}
		expect(t, c.text, lastStep(t, c.text+"\nRUN x", c.args).Run.Env, c.want)
	}
	run := lastStep(t, "FROM base\nRUN x", values{"http_proxy": "p"}).Run
	expect(t, "proxies", run.Proxies, values{"http_proxy": "p", "HTTP_PROXY": "p"})
	expect(t, "beside proxies", run.Env, baseConfig().Env)
}

func TestConfiguration(t *testing.T) {
	got := last(plan(t, `FROM base
ARG PORTS="80 53/UDP" WHO=app
WORKDIR sub/../$WHO
USER $WHO:staff
LABEL a="1 2"
MAINTAINER Ann
EXPOSE $PORTS 8000-8010 1:80
VOLUME /data $NONE
STOPSIGNAL WHATEVER
HEALTHCHECK --interval=5s CMD check
SHELL ["bash", "-ec"]
ENTRYPOINT run $WHO`, nil)).Config
	expect(t, "config", got, engine.ImageConfig{
		Env: baseConfig().Env, User: "app:staff", Workdir: "/srv/app", Resources: baseConfig().Resources,
		Entrypoint: []string{"bash", "-ec", "run $WHO"}, Shell: []string{"bash", "-ec"},
		Labels: values{"from": "base", "a": "1 2"}, Author: "Ann", ExposedPorts: []string{"53/udp", "80/tcp", "8000-8010/tcp"},
		Volumes: []string{"/data"}, StopSignal: "WHATEVER",
		Healthcheck: &engine.Healthcheck{Test: []string{"CMD-SHELL", "check"}, Interval: engine.Duration(5 * time.Second)},
	})
	expect(t, "a CMD of the same stage", last(plan(t, "FROM base\nCMD [\"a\"]\nENTRYPOINT [\"b\"]", nil)).Config.Cmd, []string{"a"})
	expect(t, "a parent's ENV", plan(t, "FROM base AS a\nFROM a\nENV APP=x", nil)[0].Config.Env, baseConfig().Env)
	expect(t, "WORKDIR", lastStep(t, "FROM base\nWORKDIR a", nil).MakeDir, &MakeDir{Path: "/srv/a", Owner: "web"})
	expect(t, "the base's user", lastStep(t, "FROM base\nRUN x", nil).Run.InheritedUser, true)
	expect(t, "a chosen user", lastStep(t, "FROM base AS a\nUSER web\nFROM a\nRUN x", nil).Run.InheritedUser, false)
}

func TestFormsOfRun(t *testing.T) {
	for text, script := range map[string]string{
		"RUN echo $APP \\\n  b":                 "echo $APP   b",
		"RUN <<EOF\na\n\tb\nEOF":                "a\n\tb\n",
		"RUN <<-EOF\n\ta\n\tEOF":                "a\n",
		"RUN cat <<A >a && cat <<B\n1\nA\n2\nB": "cat <<A >a && cat <<B\n1\nA\n2\nB",
		"RUN <<EOF\n#!/bin/awk\nEOF":            "/dev/pipes/EOF",
	} {
		expect(t, text, lastStep(t, "FROM base\n"+text, nil).Run.Command, []string{"/bin/sh", "-c", script})
	}
	run := lastStep(t, "FROM base\nRUN --network=none [\"a\", \"$APP\"]", nil).Run
	expect(t, "exec form", run.Command, []string{"a", "$APP"})
	expect(t, "offline", run.Offline, true)
}

func TestMounts(t *testing.T) {
	for text, want := range map[string]Mount{
		"--mount=type=cache,target=$APP/c,uid=5,sharing=locked x": {Kind: MountCache, From: NoStage, Target: "/app/c", ID: "/app/c", UID: 5},
		"--mount=target=.,rw x":                                   {Kind: MountBind, From: NoStage, Target: "/srv", Source: "."},
		"--mount=from=a,source=/x,target=/y x":                    {Kind: MountBind, From: 0, Target: "/y", Source: "x", ReadOnly: true},
		"--mount=type=tmpfs,target=/t,size=1k x":                  {Kind: MountTmpfs, From: NoStage, Target: "/t", ID: "/t", SizeBytes: 1024},
		"--mount=type=secret,id=K x":                              {Kind: MountSecret, From: NoStage, Target: "/run/secrets/K", ID: "K", Mode: 0o400, ReadOnly: true},
		"--mount=type=secret,id=K,env=E,required x":               {Kind: MountSecret, From: NoStage, ID: "K", Env: "E", Required: true, Mode: 0o400, ReadOnly: true},
		"<<-EOF\n\t#!/bin/awk\n\tEOF":                             {Kind: MountScript, From: NoStage, Target: "/dev/pipes/EOF", Script: "#!/bin/awk\n", ReadOnly: true},
	} {
		expect(t, text, lastStep(t, "FROM scratch AS a\nFROM base\nRUN "+text, nil).Run.Mounts, []Mount{want})
	}
}

func TestCopies(t *testing.T) {
	sum := "sha256:" + strings.Repeat("a", 64)
	for text, want := range map[string][]Copy{
		"COPY a.txt b.txt /dest/": {{From: NoStage, Copy: tree.Copy{Sources: []string{"a.txt", "b.txt"}, Dest: "/dest/"}}},
		"COPY --link --parents --chown=1:2 --chmod=u+x --exclude=*.md a/./b .": {{From: NoStage, Copy: tree.Copy{
			Sources: []string{"a/./b"}, Dest: "/srv/", Owner: "1:2", Mode: "u+x", Parents: true, Excludes: []string{"*.md"},
		}}},
		"COPY --from=A ../x y":             {{From: 0, Copy: tree.Copy{Sources: []string{"x"}, Dest: "/srv/y"}}},
		"COPY <<EOF /f\n'$APP' \\$B\nEOF":  {{From: NoStage, Copy: tree.Copy{Dest: "/f"}, Inline: &InlineFile{"EOF", "'/app' $B\n"}}},
		"COPY <<'EOF' /f\n$APP\nEOF":       {{From: NoStage, Copy: tree.Copy{Dest: "/f"}, Inline: &InlineFile{"EOF", "$APP\n"}}},
		"ADD --unpack http://h/a/%2e%2e /": {{From: NoStage, Copy: tree.Copy{Dest: "/", Extract: true}, Download: &Download{URL: "http://h/a/%2e%2e", Name: "__unnamed__"}}},
		"ADD --checksum=" + sum + " http://h/b /": {
			{From: NoStage, Copy: tree.Copy{Dest: "/"}, Download: &Download{URL: "http://h/b", Name: "b", Checksum: sum}},
		},
		"ADD a.tar http://h/b.tar?q $APP/": {
			{From: NoStage, Copy: tree.Copy{Sources: []string{"a.tar"}, Dest: "/app/", Extract: true}},
			{From: NoStage, Copy: tree.Copy{Dest: "/app/"}, Download: &Download{URL: "http://h/b.tar?q", Name: "b.tar"}},
		},
	} {
		expect(t, text, lastStep(t, "FROM scratch AS a\nFROM base\n"+text, nil).Copies, want)
	}
}
