package api_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

const builds = "/v1/builds"

func buildPath(id engine.BuildID) string { return builds + "/" + string(id) }

func (r *rig) newBuild(template, dockerfile string, headers ...string) engine.BuildID {
	r.Helper()
	return decode[engine.Build](r.post(builds, fmt.Sprintf(`{"template":%q,"dockerfile":%q}`, template, dockerfile), headers...), 201).ID
}

func (r *rig) succeed(id engine.BuildID, manifest string) {
	r.Helper()
	if parsed, _, err := engine.ParseManifest([]byte(manifest)); err == nil && !r.hasBlob(engine.Template{Manifest: parsed}) {
		r.check(r.config.Blobs.Put(r.Context(), blob.RootfsKey(parsed.Rootfs.Digest), strings.NewReader("built"), 5))
	}
	r.check(r.control.FinishBuild(r.Context(), workerapi.BuildResult{ID: id, State: engine.BuildSucceeded, Manifest: []byte(manifest)}))
}

func (r *rig) specOf(id engine.BuildID) workerapi.BuildSpec {
	return r.worker.builder.snapshot().builds[id].spec
}

func digestOf(t testing.TB, manifest string) string {
	_, digest, err := engine.ParseManifest([]byte(manifest))
	equal(t, err, nil)
	return string(digest)
}

func TestABuildFromCreateToItsTag(t *testing.T) {
	r := newRig(t)
	r.publish("debian", manifestOf("big", 20<<30), "big").expect(201)
	const request = `{"template":"app:v1","resources":{"memory_mib":2048},
		"dockerfile":"FROM debian AS a\nFROM registry.test/x:1\nCOPY --from=a /a /a\nCOPY src /src"}`
	build := decode[engine.Build](r.post(builds, request, keyHeader, "k").expect(201, `"failure":null`), 201)
	equal(t, fmt.Sprint(build.State, build.Needs), "waiting{[src] map[] [registry.test]}")
	equal(t, decode[engine.Build](r.post(builds, request, keyHeader, "k"), 201).ID, build.ID)
	spec, path := r.specOf(build.ID), buildPath(build.ID)
	equal(t, spec.Size, engine.Resources{VCPU: 1, MemoryMiB: 2048, DiskMiB: 20 << 10})
	equal(t, string(spec.Templates["debian"].Digest), digestOf(t, manifestOf("big", 20<<30)))

	r.send(http.MethodPut, path+"/listing", "{}\n").expect(200, `{"digests":[]}`)
	r.send(http.MethodPut, path+"/content", strings.Repeat("x", 3<<20), "Content-Type", "application/x-tar").expect(200)
	r.post(path+":start", `{"credentials":[{"registry":"registry.test","password":"p"}]}`).expect(200, `"running"`)
	r.post(path+":start", "").expect(200, `"running"`)
	r.send(http.MethodPut, path+"/context", "late").expect(409)
	given := r.worker.builder.snapshot().builds[build.ID]
	equal(t, given.uploaded+given.start.Credentials[0].Password, "listing:3 content:3145728 p")
	equal(t, strings.Contains(r.get(path+"/events?follow=false").expect(200, "event: notice\nid: 1\n").body, "ended"), false)

	var following sync.WaitGroup
	var events response
	following.Go(func() { events = r.get(path+"/events", "Last-Event-ID", "1") })
	manifest := strings.TrimSuffix(manifestOf("app", 20<<30), "}") + `,"config":{"resources":{"memory_mib":2048}}}`
	r.succeed(build.ID, manifest)
	following.Wait()
	events.expect(200, "event: output\nid: 2\n", "event: ended\ndata: ", digestOf(t, manifest))
	equal(t, strings.Count(events.body, "\n\n"), 2)
	r.get(path+"/events", "Last-Event-ID", "x").expect(400)
	r.get(path+"?wait=60s").expect(200, `"succeeded"`)
	r.post(path+":cancel", "").expect(200, `"succeeded"`)

	equal(t, r.sandbox(r.create(`{"template":"app:v1"}`)).Resources, spec.Size)
	equal(t, r.specOf(r.newBuild("child", "FROM app:v1 AS a\nFROM a")).Size, spec.Size)
	equal(t, r.specOf(r.newBuild("unrelated", "FROM base\nCOPY --from=app:v1 /a /a")).Size.MemoryMiB, 1024)
	r.send(http.MethodPut, "/v1/pools", `{"template":"app:v1","size":1}`).expect(200)
	r.eventually("the pool has the template's size", func() bool {
		return slices.ContainsFunc(r.worker.snapshot().pools, func(pool workerapi.PoolSpec) bool { return pool.Resources == spec.Size })
	})
	r.check(r.config.Store.Trim(t.Context(), time.Now().Add(store.HistoryRetention+time.Hour)))
	r.get(path).expect(404)
	equal(t, len(decode[engine.Page[engine.Build]](r.get(builds), 200).Data), 2)
}

func TestBadBuildsAreRefusedBeforeAWorkerSeesThem(t *testing.T) {
	r := newRig(t)
	for _, bad := range []struct {
		fields  string
		status  int
		mention string
	}{
		{`"dockerfile":"FROM base\nFLY away"`, 400, "Dockerfile line 2"},
		{`"image":"Not An Image"`, 400, "Not An Image"},
		{`"archive":true,"secrets":["NOPE"]`, 404, "space secret set NOPE"},
		{`"archive":true,"resources":{"memory_mib":8192}`, 400, "--memory"},
		{`"dockerfile":"FROM base","resources":{"disk_mib":100}`, 400, "--disk"},
	} {
		r.post(builds, `{"template":"app",`+bad.fields+`}`).expect(bad.status, bad.mention)
	}
	r.post(builds, `{"template":"base","archive":true}`, as(r.issue(`{}`))...).expect(403)
	equal(t, len(r.worker.builder.unfinished()), 0)

	for range store.MaxUnfinishedBuilds {
		r.newBuild("app", "FROM base")
	}
	r.post(builds, `{"template":"app","archive":true}`).expect(429, "unfinished builds")
	r.newBuild("app", "FROM base", as(r.issue(`{"org":"other"}`))...)
	page := decode[engine.Page[engine.Build]](r.get(builds+"?limit=30"), 200)
	equal(t, len(decode[engine.Page[engine.Build]](r.get(builds+"?cursor="+*page.NextCursor), 200).Data), 2)
	r.post(buildPath(page.Data[0].ID)+":cancel", "").expect(200, `"canceled"`)
	r.newBuild("app", "FROM base")
}

func TestOnlyTheLastSuccessHasTheTag(t *testing.T) {
	r := newRig(t)
	first, second := r.newBuild("app", "FROM base"), r.newBuild("app", "FROM base")
	canceled, broken := r.newBuild("app", "FROM base"), r.newBuild("app", "FROM base")
	r.succeed(second, manifestOf("second", 1))
	r.succeed(first, manifestOf("first", 1))
	r.succeed(second, manifestOf("second", 1))
	r.post(buildPath(canceled)+":cancel", "").expect(200)
	r.succeed(canceled, manifestOf("canceled", 1))
	r.succeed(broken, "{}")
	r.get("/v1/templates?ref=app").expect(200, digestOf(t, manifestOf("first", 1)))
	r.get("/v1/templates?ref=app@" + digestOf(t, manifestOf("second", 1))).expect(200)
	r.get(buildPath(canceled)).expect(200, `"canceled"`, `"digest":null`)
	r.get(buildPath(broken)).expect(200, `"failed"`, "unusable release")
}

func TestLostBuildsFailAndAbandonedOnesAreStopped(t *testing.T) {
	r := newRig(t)
	stale := r.worker.report()
	lost := r.newBuild("app", "FROM base")
	r.check(r.control.Report(t.Context(), stale))
	r.report()
	r.get(buildPath(lost)).expect(200, `"waiting"`)
	r.worker.builder.edit(func(s *builderState) { clear(s.builds) })
	r.report()
	r.report()
	r.get(buildPath(lost)+"/events").expect(200, "log is not available", "event: ended", `"failed"`, "restarted during the build")

	stranded := r.newBuild("app", "FROM base")
	worker, err := r.controllerStore.Worker(t.Context(), workerID)
	r.check(err)
	r.check(r.controllerStore.MarkAway(t.Context(), worker))
	r.get(buildPath(stranded)).expect(200, `"failed"`, "stopped reporting")
	r.report()
	r.eventually("the worker stops the build", func() bool { return slices.Contains(r.worker.builder.snapshot().canceled, stranded) })
}

func TestABuildUsesItsSecretsUntilItEnds(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"KEY", "OTHER"} {
		r.send(http.MethodPut, "/v1/secrets/"+name, `{"value":"shared","hosts":[{"domain":"a.test"}]}`).expect(200)
	}
	r.send(http.MethodPut, "/v1/secrets/KEY", `{"value":"own","scope":"user","hosts":[{"domain":"a.test"}]}`).expect(200)
	const request = `{"template":"app","archive":true,"secrets":["KEY"]}`
	ours := decode[engine.Build](r.post(builds, request), 201).ID
	theirs := decode[engine.Build](r.post(builds, request, as(r.issue(`{"user":"bob"}`))...), 201).ID
	equal(t, len(r.specOf(ours).Network.Secrets[0].Hosts), 1)
	use := func(build engine.BuildID, name, host string) string {
		credential, err := vault.New(r.controllerStore, r.config.Key).UseSecret(t.Context(), workerapi.SecretUse{Build: build, Name: name, Host: host, Port: 443})
		return credential.Value + string(engine.CodeOf(err))
	}
	equal(t, use(ours, "KEY", "a.test"), "own")
	equal(t, use(theirs, "KEY", "a.test"), "shared")
	equal(t, use(ours, "KEY", "b.test"), "forbidden")
	equal(t, use(ours, "OTHER", "a.test"), "not_found")
	r.post(buildPath(ours)+":cancel", "").expect(200)
	equal(t, use(ours, "KEY", "a.test"), "not_found")
	equal(t, strings.Count(r.get("/v1/secrets:audit").body, `"build_id":"`+string(ours)), 4)
}

func TestAStockTemplateIsBuiltOnceOnFirstUse(t *testing.T) {
	r := newRig(t)
	r.post(sandboxes, `{"template":"nope"}`).expect(404, "nodejs, python-data", "space template pull")
	r.get("/v1/templates?ref=nodejs").expect(404, "first use")
	replies := make([]response, 3)
	var asking sync.WaitGroup
	asking.Go(func() { replies[0] = r.post(sandboxes, `{"template":"nodejs"}`, keyHeader, "k") })
	asking.Go(func() { replies[1] = r.send(http.MethodPut, "/v1/pools", `{"template":"nodejs","size":1}`) })
	asking.Go(func() { replies[2] = r.post(builds, `{"template":"app","dockerfile":"FROM nodejs"}`) })
	asking.Wait()
	started := r.worker.builder.unfinished()
	equal(t, len(started), 1)
	for _, reply := range replies {
		reply.expect(503, `"retryable":true`, fmt.Sprintf(`{"key":"build_id","value":%q}`, started[0]))
	}
	r.get(buildPath(started[0])).expect(200, `"running"`)
	r.succeed(started[0], manifestOf("node", 1))
	r.post(sandboxes, `{"template":"nodejs"}`, keyHeader, "k").expect(202)
}

func TestAnExportThatFailsIsCutOff(t *testing.T) {
	r := newRig(t)
	r.get("/v1/templates:export?ref=base").expect(200, "tar of sha256:")
	r.worker.builder.edit(func(s *builderState) { s.cut = true })
	equal(t, r.get("/v1/templates:export?ref=base").body, io.ErrUnexpectedEOF.Error())
}
