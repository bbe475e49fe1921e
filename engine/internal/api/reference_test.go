package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// namedKind is a kind of object that has names, as the API shows it.
type namedKind struct {
	path   string
	create func(name string) response
}

func namedKinds(r *rig) map[string]namedKind {
	parent := pathOf(r.create(plain))
	creator := func(path, more string) func(string) response {
		return func(name string) response { return r.post(path, fmt.Sprintf(`{"name":%q%s}`, name, more)) }
	}
	return map[string]namedKind{
		"sandbox":  {sandboxes, creator(sandboxes+"?wait=60s", `,"template":"base"`)},
		"fork":     {sandboxes, creator(parent+":fork?wait=60s", "")},
		"snapshot": {"/v1/snapshots", creator(parent+"/snapshots?wait=60s", "")},
		"volume":   {"/v1/volumes", creator("/v1/volumes", "")},
	}
}

// selected returns the ids that ref selects, separated by spaces.
func (r *rig) selected(path, ref string) string {
	r.Helper()
	var ids []string
	for _, found := range decode[engine.Page[struct{ ID string }]](r.get(path+"?ref="+ref), http.StatusOK).Data {
		ids = append(ids, found.ID)
	}
	return strings.Join(ids, " ")
}

func TestAMissingNameSelectsNothingElse(t *testing.T) {
	r, _ := newBranchRig(t)
	for noun, kind := range namedKinds(r) {
		kind.create("important-" + noun)
		id := r.selected(kind.path, "important-"+noun)
		prefix, digits, _ := strings.Cut(id, "_")
		short := engine.ShortID(id)
		bare := strings.TrimPrefix(short, prefix+"_")
		for _, ref := range []string{id, short, bare, digits, id[:len(id)-2]} {
			equal(t, ref+": "+r.selected(kind.path, ref), ref+": "+id)
		}
		for _, missing := range []string{digits[:1], digits[:2], digits[:8], digits[:35], bare[1:], strings.ToUpper(prefix) + "_" + bare} {
			equal(t, missing+": "+r.selected(kind.path, missing), missing+": ")
		}
		kind.create(bare).expect(http.StatusConflict, id)
		kind.create(digits).expect(http.StatusConflict, id)
	}
}

// An earlier release let a name be another object's short id, and an id that is made later may end in a name.
func TestANameThatIsAlsoAShortIDStaysAName(t *testing.T) {
	r, _ := newBranchRig(t)
	other, _ := r.newVolume("important")
	name := strings.TrimPrefix(engine.ShortID(other), engine.VolumeIDPrefix)
	named, err := r.config.Store.CreateVolume(t.Context(), store.DefaultOrg, engine.NewVolumeID(), name, engine.MinVolumeMiB)
	r.check(err)
	equal(t, r.selected("/v1/volumes", name), string(named.ID))
	equal(t, r.selected("/v1/volumes", engine.ShortID(other)), string(other))
	r.send(http.MethodDelete, "/v1/volumes/"+string(named.ID), "").expect(http.StatusOK)
	equal(t, r.selected("/v1/volumes", name), "")
	r.post(sandboxes, `{"template":"base","volumes":[{"volume":"`+name+`","path":"/data"}]}`).expect(http.StatusNotFound)
}

func TestARequestsBodyTakesNoStartOfAnIDForAName(t *testing.T) {
	r, _ := newBranchRig(t)
	sandbox := r.create(plain)
	snapshot := r.takeSnapshot(sandbox, "important")
	start := string(snapshot[len(engine.SnapshotIDPrefix):][:2])
	r.post(pathOf(sandbox)+":rollback", `{"snapshot":"`+start+`"}`).expect(http.StatusNotFound)
	r.post(sandboxes, `{"from_snapshot":"`+start+`"}`).expect(http.StatusNotFound)
	r.post(pathOf(sandbox)+":rollback", `{"snapshot":"`+engine.ShortID(snapshot)+`"}`).expect(http.StatusAccepted)
}

func TestAPrintedDigestNamesItsRelease(t *testing.T) {
	r := newRig(t)
	app := decode[engine.Template](r.publish("app", manifestOf("app", 1), "app"), http.StatusCreated)
	short := string(app.Digest[:len("sha256:")+12])
	equal(t, *r.sandbox(r.create(`{"template":"` + short + `"}`)).TemplateDigest, app.Digest)
	r.get("/v1/templates?ref="+short, as(r.issue(`{"org":"other"}`))...).expect(http.StatusNotFound)
	r.get("/v1/templates?ref=sha256:000000000000").expect(http.StatusNotFound)

	r.post("/v1/templates:tag", `{"source":"`+short+`","target":"alias"}`)
	r.send(http.MethodDelete, "/v1/templates?ref="+short, "").expect(http.StatusBadRequest, "several names")
	r.get("/v1/templates?ref=app").expect(http.StatusOK)
	r.get("/v1/templates?ref=alias").expect(http.StatusOK)
}
