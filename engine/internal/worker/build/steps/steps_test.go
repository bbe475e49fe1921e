package steps

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

func digestOf(content string) engine.Digest {
	sum := sha256.Sum256([]byte(content))
	return engine.DigestFromSum(sum[:])
}

func file(content string, mode fs.FileMode) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(content), Mode: mode, Sys: digestOf(content)}
}

// testBuild has no host to start a VM on.
func testBuild(t *testing.T, text string) *build {
	base := workerapi.Release{Manifest: engine.Manifest{Rootfs: engine.Rootfs{Digest: digestOf("base")}}}
	return newBuild(Env{
		Size: engine.Resources{DiskMiB: 1}, CacheDir: t.TempDir(), ScratchDir: t.TempDir(),
		ExtraSteps: func(engine.ImageConfig) int { return 2 },
		Contexts: map[engine.ContextName]fs.FS{engine.MainContext: fstest.MapFS{
			"src/a": file("a", 0o644), "src/note.md": file("note", 0o644), "other": file("other", 0o644),
			"src/link": {Data: []byte("a"), Mode: fs.ModeSymlink},
		}},
		WholeContexts: true,
		Templates:     map[string]workerapi.Release{"base": base},
		Emit:          func(engine.BuildEvent) {},
	}, engine.CreateBuild{Dockerfile: text})
}

func mustPlan(t *testing.T, b *build) {
	t.Helper()
	if err := b.plan(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func keyAt(b *build, at position, parent LayerID) key {
	return b.keysAt(at, layer{id: parent}, nil, nil).local
}

func TestWhatAKeyDependsOn(t *testing.T) {
	const (
		copySource = "FROM base\nCOPY --exclude=*.md src /"
		bind       = "FROM base\nRUN --mount=source=src,target=/s x"
		run        = "FROM base\nARG A\nRUN --mount=type=secret,id=K x"
		copyStage  = "FROM base AS a\nFROM base\nCOPY --from=a x /"
	)
	put := func(name string, f *fstest.MapFile) func(*build) {
		return func(b *build) { b.Contexts[engine.MainContext].(fstest.MapFS)[name] = f }
	}
	rewrite := func(old, text string) func(*build) {
		return func(b *build) { b.request.Dockerfile = strings.Replace(b.request.Dockerfile, old, text, 1) }
	}
	arg := func(name string) func(*build) {
		return func(b *build) { b.request.Args = map[string]string{name: "1"} }
	}
	touched := file("a", 0o644)
	touched.ModTime = time.Unix(1, 0)
	for name, c := range map[string]struct {
		text    string
		change  func(*build)
		matters bool
	}{
		"content":          {copySource, put("src/a", file("b", 0o644)), true},
		"mode":             {copySource, put("src/a", file("a", 0o755)), true},
		"a new file":       {copySource, put("src/b", file("", 0o644)), true},
		"a link's target":  {copySource, put("src/link", &fstest.MapFile{Data: []byte("b"), Mode: fs.ModeSymlink}), true},
		"owner":            {copySource, rewrite("COPY", "COPY --chown=1"), true},
		"bound content":    {bind, put("src/a", file("b", 0o644)), true},
		"an argument":      {run, arg("A"), true},
		"the user":         {run, rewrite("ARG A", "USER web"), true},
		"the network":      {run, rewrite("RUN", "RUN --network=none"), true},
		"a user's secret":  {run, func(b *build) { b.Secrets = []workerapi.SecretBinding{{Name: "K", Owner: "ada"}} }, true},
		"the disk":         {run, func(b *build) { b.Size.DiskMiB++ }, true},
		"a source stage":   {copyStage, func(b *build) { b.runs = []*stageRun{{result: layer{id: "rebuilt"}}} }, true},
		"a time":           {copySource, put("src/a", touched), false},
		"an excluded file": {copySource, put("src/note.md", file("b", 0o644)), false},
		"an unread file":   {bind, put("other", file("b", 0o644)), false},
		"ENV before COPY":  {copySource, rewrite("\n", "\nENV A=1\n"), false},
		"a label":          {run, rewrite("ARG A", "LABEL a=b"), false},
		"a proxy":          {run, arg("HTTP_PROXY"), false},
		"a placeholder":    {run, func(b *build) { b.Secrets = []workerapi.SecretBinding{{Name: "K", Placeholder: "p"}} }, false},
		"a stage's place":  {copyStage, rewrite("FROM base AS a", "FROM base AS z\nFROM z AS a"), false},
	} {
		var keys []key
		for _, change := range []func(*build){func(*build) {}, c.change} {
			b := testBuild(t, c.text)
			change(b)
			rebuilt := b.runs
			b.runs = nil
			mustPlan(t, b)
			copy(b.runs, rebuilt)
			stage := len(b.stages) - 1
			keys = append(keys, keyAt(b, position{stage, len(b.stages[stage].Steps) - 1}, "parent"))
		}
		if changed := keys[0] != keys[1]; changed != c.matters {
			t.Errorf("%s: the key changed: %v, want %v", name, changed, c.matters)
		}
	}
}

func TestMistakesFailBeforeAnyStepStarts(t *testing.T) {
	for last, says := range map[string]string{
		"COPY missing /":                          "missing",
		"RUN --mount=source=missing,target=/m x":  "missing",
		"RUN --mount=type=secret,id=K,required x": "--secret K",
		"RUN --mount=type=ssh,required x":         "--ssh default",
	} {
		b := testBuild(t, "FROM base\nRUN slow\n\n"+last)
		b.Emit = func(event engine.BuildEvent) { t.Errorf("%s: got the event %+v", last, event) }
		err := Run(t.Context(), b.Env, b.request, func(Result) error { return errors.New("it got as far as publishing") })
		failure, ok := errors.AsType[*Failure](err)
		want := engine.BuildStep{Number: 3, Total: 5, Line: 4, Instruction: last}
		if !ok || *failure.Step != want || engine.CodeOf(err) != engine.CodeInvalidRequest || !strings.Contains(failure.Message, says) {
			t.Errorf("%s: got %+v", last, err)
		}
	}
}

func TestCachedStepsNeedNoVM(t *testing.T) {
	b := testBuild(t, "FROM base\nRUN x\nENV A=1\nCOPY src /")
	mustPlan(t, b)
	store(t, b.cache, keyAt(b, position{0, 1}, LayerID(digestOf("base").Hex())), "ran")
	store(t, b.cache, keyAt(b, position{0, 3}, "ran"), "copied")
	var cached []int
	b.Emit = func(event engine.BuildEvent) {
		if event.Type == engine.BuildStepFinished && event.Cached {
			cached = append(cached, event.Step.Number)
		}
	}
	if err := b.buildStages(t.Context()); err != nil {
		t.Fatal(err)
	}
	if b.runs[0].result.id != "copied" || !slices.Equal(cached, []int{1, 2, 3, 4}) {
		t.Errorf("got %+v, with the steps %v cached", b.runs[0].result, cached)
	}
}

func TestStepsRunAgainFromALine(t *testing.T) {
	b := testBuild(t, "FROM base\nRUN x\nENV A=1\nCOPY src /")
	b.request.NoCacheFrom = 3
	mustPlan(t, b)
	store(t, b.cache, keyAt(b, position{0, 1}, LayerID(digestOf("base").Hex())), "ran")
	store(t, b.cache, keyAt(b, position{0, 3}, "ran"), "copied")
	ran, cached, err := b.runs[0].change(t.Context(), position{0, 1}, layer{id: LayerID(digestOf("base").Hex())}, nil)
	if err != nil || !cached || ran.id != "ran" {
		t.Fatalf("the step before the line gave %+v: %v", ran, err)
	}
	// Asking for the disk to boot is the first thing that a step does to run.
	running := errors.New("running")
	b.TemplateImage = func(context.Context, workerapi.Release) (string, error) { return "", running }
	if _, _, err := b.runs[0].change(t.Context(), position{0, 3}, layer{id: "ran", template: &workerapi.Release{}}, nil); !errors.Is(err, running) {
		t.Errorf("the step after the line gave %v", err)
	}
}

func TestAVMGetsTheDrivesOfLaterStepsThatFit(t *testing.T) {
	var stages, reads string
	for i := range buildvm.MaxSources + 1 {
		stages += "FROM base\n"
		reads += fmt.Sprintf("COPY --from=%d a a\nCOPY --from=0 b b\n", i)
	}
	b := testBuild(t, stages+"FROM base\nRUN --mount=type=cache,target=/c x\n"+reads)
	mustPlan(t, b)
	steps := b.stages[len(b.stages)-1].Steps
	isBuilt := func(dockerfile.StageIndex) bool { return true }
	first := drivesFor(steps, isBuilt)
	restart := slices.IndexFunc(steps, func(step dockerfile.Step) bool { return !first.covers(drivesOf(step)) })
	if !first.mounts || !first.root || restart != len(steps)-2 {
		t.Fatalf("the first build VM has %+v, and lasts until step %d of %d", first, restart, len(steps))
	}
	if second := drivesFor(steps[restart:], isBuilt); second.mounts || second.root || len(second.sources) != 2 {
		t.Errorf("the second build VM has %+v", second)
	}
}

func TestOnlyStagesThatShareACacheMountTakeTurns(t *testing.T) {
	b := testBuild(t, `FROM base AS a
RUN --mount=type=cache,target=/one x
FROM base AS b
RUN --mount=type=cache,target=/two x
FROM base AS c
RUN --mount=type=cache,target=/three --mount=type=cache,target=/two x
FROM a
COPY --from=b x x
COPY --from=c x x`)
	mustPlan(t, b)
	if keys := b.mountsKeys(); keys[0] != "mounts" || keys[3] != keys[0] || keys[1] != keys[2] || keys[1] == keys[0] {
		t.Errorf("got the keys %q", keys)
	}
}

// An index can claim any key and id, so the worker's own cache must never learn those from it.
func TestAnImportedCacheServesOnlyItsOwnBuild(t *testing.T) {
	const text = "FROM scratch\nCOPY other /"
	first, content := testBuild(t, text), delta.PartStore{Blobs: blob.Folder(t.TempDir()), Prefix: "content/"}
	var exported engine.BuildCache
	first.Content, first.Emit = content, func(event engine.BuildEvent) { exported = *cmp.Or(event.Cache, &exported) }
	mustPlan(t, first)
	k := keyAt(first, position{0, 1}, first.emptyLayer().id)
	store(t, first.cache, k, "made elsewhere")
	if err := errors.Join(first.buildStages(t.Context()), first.exportCache(t.Context())); err != nil {
		t.Fatal(err)
	}
	index, err := os.ReadFile(filepath.Join(string(content.Blobs.(blob.Folder)), string(content.Key(exported.Index.Digest))))
	if err != nil {
		t.Fatal(err)
	}

	second := testBuild(t, text)
	second.Content, second.Contexts[engine.CacheContext(0)] = content, fstest.MapFS{engine.CacheIndexFile: {Data: index}}
	err = Run(t.Context(), second.Env, second.request, func(result Result) error {
		image, err := os.ReadFile(result.Image)
		if string(image) != "made elsewhere" || result.Lineage[0] == "made elsewhere" {
			t.Errorf("got the image %q, with the ids %q", image, result.Lineage)
		}
		return err
	})
	if _, poisoned := second.cache.get(k); err != nil || poisoned {
		t.Errorf("the worker's cache has the step's key: %v; the build gave %v", poisoned, err)
	}
}

func TestEnvironmentOfRun(t *testing.T) {
	b := testBuild(t, "FROM base\nENV PATH=/bin no_proxy=own\nRUN --mount=type=secret,id=K,env=AS --mount=type=secret,id=NONE,env=UNSET x")
	b.request.Args = map[string]string{"NO_PROXY": "given"}
	b.Secrets = []workerapi.SecretBinding{{Name: "K", Placeholder: "p"}}
	mustPlan(t, b)
	want := map[string]string{"PATH": "/bin", "no_proxy": "own", "NO_PROXY": "given", "K": "p", "AS": "p"}
	if got := b.runs[0].environment(*b.step(position{0, 2}).Run); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAnInheritedUserGetsTheHint(t *testing.T) {
	for _, c := range []struct {
		run    dockerfile.Run
		output string
		hint   bool
	}{
		{dockerfile.Run{User: "web", InheritedUser: true}, "mkdir: Permission denied", true},
		{dockerfile.Run{User: "web", InheritedUser: true}, "not found", false},
		{dockerfile.Run{User: "web"}, "Permission denied", false},
		{dockerfile.Run{User: "0:0", InheritedUser: true}, "Permission denied", false},
	} {
		if err := exitError(c.run, engine.Exit{Code: 1}, c.output); strings.Contains(err.Error(), "USER root") != c.hint {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
