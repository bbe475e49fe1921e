package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
)

func (r *rig) remove(ref string, headers ...string) response {
	return r.send(http.MethodDelete, "/v1/templates?ref="+ref, "", headers...)
}

func (r *rig) prune(headers ...string) string {
	r.Helper()
	return fmt.Sprint(decode[engine.Pruned](r.post("/v1/prune", "", headers...), 200).Releases)
}

// release publishes a root filesystem that holds its own name.
func (r *rig) release(name string, headers ...string) engine.Template {
	r.Helper()
	return decode[engine.Template](r.publish(name, manifestOf(name, 1), name, headers...), 201)
}

func (r *rig) hasBlob(template engine.Template) bool {
	content, err := r.config.Blobs.Get(r.Context(), blob.RootfsKey(template.Manifest.Rootfs.Digest))
	return err == nil && content.Close() == nil
}

func TestTagsAreAddedAndRemoved(t *testing.T) {
	r := newRig(t)
	app := r.release("app")
	pinned := "app@" + string(app.Digest[:19])
	for _, target := range []string{"app:v1", "app:v2", "team/copy"} {
		r.post("/v1/templates:tag", fmt.Sprintf(`{"source":%q,"target":%q}`, pinned, target)).expect(200, string(app.Digest))
	}
	for _, pool := range []string{"app:v1", "app:v2", pinned} {
		r.send(http.MethodPut, "/v1/pools", fmt.Sprintf(`{"template":%q,"size":1}`, pool)).expect(200)
	}
	pools := func() int { return len(decode[engine.Page[engine.Pool]](r.get("/v1/pools"), 200).Data) }
	r.remove("app:v1").expect(200)
	r.remove("app:v1").expect(404)
	equal(t, pools(), 3)
	r.remove(pinned).expect(200)
	equal(t, pools(), 1)
	r.remove(pinned).expect(412, "space prune")
	r.get("/v1/templates?ref=app").expect(404)
	r.get("/v1/templates?ref=" + pinned).expect(200)
	r.prune()
	r.get("/v1/templates?ref=" + pinned).expect(404)
	equal(t, r.hasBlob(app) && len(r.worker.builder.snapshot().pruned.Releases) == 0, true) // team/copy has them

	user, stranger := as(r.issue(`{}`)), as(r.issue(`{"org":"other"}`))
	r.post("/v1/templates:tag", `{"source":"team/copy","target":"base"}`, user...).expect(403)
	r.remove("base", user...).expect(403, "space up")
	r.remove("base", stranger...).expect(403)
	r.release("base", stranger...)
	r.remove("base", stranger...).expect(200)
	r.get("/v1/templates?ref=base", stranger...).expect(200, digestOf(t, manifestOf("image", 300<<20)))
	r.remove("base").expect(200)
	equal(t, r.prune(user...), "[]")
	r.post(builds, `{"template":"app","dockerfile":"FROM base"}`).expect(404, "space up")
}

func TestPruneKeepsWhatIsNeeded(t *testing.T) {
	r := newRig(t)
	stranger := as(r.issue(`{"org":"other"}`))
	used, pooled, read, shared := r.release("used"), r.release("pooled"), r.release("read"), r.release("shared")
	r.release("shared", stranger...)
	sandbox, build := r.create(`{"template":"used"}`), r.newBuild("app", "FROM read")
	setPool := func(size int) {
		r.send(http.MethodPut, "/v1/pools", fmt.Sprintf(`{"template":"pooled@%s","size":%d}`, pooled.Digest[:20], size)).expect(200)
	}
	setPool(1)
	for _, name := range []string{"used", "pooled", "read", "shared"} {
		r.remove(name).expect(200)
	}
	only := func(template engine.Template) string { return "[" + string(template.Digest) + "]" }
	equal(t, r.prune(stranger...), "[]")
	equal(t, r.prune(), only(shared))
	r.finish(r.begin(http.MethodPost, pathOf(sandbox)+":restart", ""), engine.OpSucceeded)

	setPool(0)
	equal(t, r.prune(), only(pooled))
	equal(t, fmt.Sprint(r.worker.builder.snapshot().pruned.Releases), only(pooled))
	equal(t, r.hasBlob(pooled), true) // The build may be making it again.
	r.succeed(build, manifestOf("app", 1))
	equal(t, r.prune(), only(read))
	r.finish(r.begin(http.MethodDelete, pathOf(sandbox), ""), engine.OpSucceeded)
	r.post("/v1/prune", `{"all":true}`).expect(200, string(used.Digest), `"freed_bytes":1004`)
	equal(t, r.worker.builder.snapshot().pruned.Cache, "org_default")
	equal(t, fmt.Sprint(r.hasBlob(used), r.hasBlob(pooled), r.hasBlob(read), r.hasBlob(shared)), "false false false true")
}

func TestPruneSparesAnUploadUnderWay(t *testing.T) {
	r := newRig(t)
	app := r.release("app")
	r.remove("app").expect(200)
	r.check(r.config.Store.HoldBlob(t.Context(), "org_default", app.Manifest.Rootfs, func(context.Context) error {
		r.prune()
		equal(t, r.hasBlob(app), true)
		return nil
	}))
	r.prune()
	equal(t, r.hasBlob(app), false)
}

func TestRacingPrunesLeaveNoReleaseWithoutItsData(t *testing.T) {
	r := newRig(t)
	for round := range 15 {
		name := fmt.Sprint("app", round)
		old := r.release(name)
		r.remove(name).expect(200)
		pinned := name + "@" + string(old.Digest)
		var racers sync.WaitGroup
		var pruned, kept response
		racers.Go(func() { pruned = r.post("/v1/prune", "") })
		racers.Go(func() {
			switch round % 3 {
			case 0:
				kept = r.publish(name, manifestOf(name, 1), name)
			case 1:
				kept = r.post(sandboxes, fmt.Sprintf(`{"template":%q}`, pinned))
			default:
				kept = r.post("/v1/templates:tag", fmt.Sprintf(`{"source":%q,"target":%q}`, pinned, name))
			}
		})
		racers.Wait()
		pruned.expect(200)
		if kept.status == 404 {
			continue
		}
		equal(t, kept.status/100, 2)
		r.get("/v1/templates?ref=" + pinned).expect(200)
		equal(t, r.hasBlob(old), true)
	}
}

func TestPruneFindsWhatACanceledBuildStored(t *testing.T) {
	r := newRig(t)
	id, manifest := r.newBuild("app", "FROM base"), []byte(manifestOf("left", 1))
	parsed, _, err := engine.ParseManifest(manifest)
	r.check(err)
	r.check(r.config.Blobs.Put(r.Context(), blob.RootfsKey(parsed.Rootfs.Digest), strings.NewReader("left"), parsed.Rootfs.Size))
	r.post(buildPath(id)+":cancel", "").expect(200)
	r.check(r.control.FinishBuild(r.Context(), workerapi.BuildResult{ID: id, State: engine.BuildCanceled, Manifest: manifest}))
	r.prune()
	equal(t, r.hasBlob(engine.Template{Manifest: parsed}), false)
}

func TestAnotherOrganizationsPruneSparesTheImageOfABuild(t *testing.T) {
	r := newRig(t)
	stranger := as(r.issue(`{"org":"other"}`))
	same, id := r.release("same", stranger...), r.newBuild("mine", "FROM base")
	for range 2 {
		r.check(r.control.ClaimImage(r.Context(), workerapi.ImageClaim{Build: id, Chain: same.Manifest.Chain()}))
	}
	r.remove("same", stranger...).expect(200)
	r.prune(stranger...)
	equal(t, r.hasBlob(same), true)
	r.succeed(id, manifestOf("same", 1))
	r.prune(stranger...)
	equal(t, r.hasBlob(same), true)
	r.get("/v1/templates?ref=mine").expect(200)
}

func TestAParentIsKeptUntilItsLastChildIsPruned(t *testing.T) {
	r := newRig(t)
	parent := r.release("parent")
	child, _, err := engine.ParseManifest([]byte(manifestOf("child", 1)))
	r.check(err)
	child.FormatVersion, child.Parents = engine.ManifestFormat, parent.Manifest.Chain()
	manifest, err := json.Marshal(child)
	r.check(err)
	r.publish("uploaded", string(manifest), "child").expect(400, "cannot name parents")

	id, key := r.newBuild("child", "FROM base"), blob.ChainKey(child.Chain(), 1)
	r.check(r.control.ClaimImage(r.Context(), workerapi.ImageClaim{Build: id, Chain: child.Chain()}))
	r.remove("parent").expect(200)
	r.prune()
	r.check(r.config.Blobs.Put(r.Context(), key, strings.NewReader("child"), child.Rootfs.Size))
	r.check(r.control.FinishBuild(r.Context(), workerapi.BuildResult{ID: id, State: engine.BuildSucceeded, Manifest: manifest}))
	stored := func() string {
		r.prune()
		_, err := r.config.Blobs.Stat(r.Context(), key)
		return fmt.Sprint(r.hasBlob(parent), err == nil)
	}
	equal(t, stored(), "true true")
	r.remove("child").expect(200)
	equal(t, stored(), "false false")
}
