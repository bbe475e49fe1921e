package builds

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
)

var buildStash = store.StashKind{Kind: "build", MaxItems: 2000, MaxBytes: 16 << 20}

// buildID is E2B's, a UUID. It is given out before there is a native build.
type buildID string

// record is what is kept of a build between the calls that request, start and poll it. It never holds a login.
type record struct {
	Name string `json:"name"`
	// Tags are native, and at least one.
	Tags        []string         `json:"tags"`
	Resources   engine.Resources `json:"resources"`
	FreeDiskMiB int              `json:"free_disk_mib,omitempty"`

	Native  engine.BuildID `json:"native,omitempty"`
	Outline outline        `json:"outline,omitempty"`
	// Failure is one that the native build does not know of.
	Failure *reason `json:"failure,omitempty"`

	item store.Stashed
}

func (r record) started() bool { return r.Native != "" || r.Failure != nil }

func (r record) String() string {
	text, _ := json.Marshal(r) // Nothing in it can fail.
	return string(text)
}

func recordOf(item store.Stashed) (record, error) {
	r := record{item: item}
	err := json.Unmarshal([]byte(item.Value), &r)
	return r, err
}

func (s server) record(c *edge.Call, templateName string, id buildID) (record, error) {
	item, err := s.Stash.Stashed(c, c.Org, buildStash, string(id))
	if err != nil {
		return record{}, err
	}
	r, err := recordOf(item)
	if err == nil && IDOf(r.Name) != IDOf(templateName) {
		err = engine.Errorf(engine.CodeNotFound, "build %s is not one of template %.200q", id, templateName)
	}
	return r, err
}

func (s server) recordInPath(c *edge.Call) (record, error) {
	return s.record(c, strings.ToLower(c.R.PathValue("id")), buildID(c.R.PathValue("build")))
}

// save fails if another call has changed the record since it was read.
func (s server) save(c *edge.Call, r *record) error {
	value := r.String()
	saved, err := s.Stash.Restash(c, c.Org, buildStash, r.item, value)
	if err == nil && !saved {
		return errStarted(*r)
	}
	r.item.Value = value
	return err
}

func errStarted(r record) error {
	return engine.Errorf(engine.CodeConflict, "build %s has been started already: request another", r.item.Name)
}

type buildRequest struct {
	Name          string   `json:"name"`
	Alias         string   `json:"alias"`
	Tags          []string `json:"tags"`
	TeamID        string   `json:"teamID"`
	CPUCount      int      `json:"cpuCount"`
	MemoryMB      int      `json:"memoryMB"`
	MinFreeDiskMB int      `json:"minFreeDiskMb"`
}

type requestedBuild struct {
	identity
	BuildID buildID  `json:"buildID"`
	Tags    []string `json:"tags"`
}

func (s server) request(c *edge.Call) error {
	in, err := edge.Body[buildRequest](c.R)
	if err != nil {
		return err
	}
	r, err := in.record()
	if err != nil {
		return err
	}
	id := uuid.NewString()
	if err := s.Stash.Stash(c, c.Org, buildStash, id, r.String()); err != nil {
		return err
	}
	return c.Reply(http.StatusAccepted, requestedBuild{identityOf(r.Name), buildID(id), swapTags(r.Tags)})
}

func (in buildRequest) record() (record, error) {
	name := cmp.Or(in.Name, in.Alias)
	ref, err := NativeName(name)
	switch {
	case err != nil:
		return record{}, err
	case in.TeamID != "":
		return record{}, edge.Unsupported("the field teamID, since the API key names the organization")
	case in.Alias != "" && in.Alias != name:
		return record{}, invalid("give a name or an alias, not both")
	case in.MinFreeDiskMB < 0 || in.MinFreeDiskMB > engine.MaxDiskMiB:
		return record{}, invalid("minFreeDiskMb must be from 0 to %d", engine.MaxDiskMiB)
	}
	r := record{Name: ref.Name, Resources: engine.Resources{VCPU: in.CPUCount, MemoryMiB: in.MemoryMB}, FreeDiskMiB: in.MinFreeDiskMB}
	if strings.Contains(name, ":") || len(in.Tags) == 0 {
		in.Tags = slices.Insert(in.Tags, 0, swapTag(ref.Tag))
	}
	if r.Tags, err = nativeTags(ref.Name, in.Tags); err != nil {
		return r, err
	}
	// The rest is checked now too, before the client uploads anything.
	create := r.create()
	create.Archive = true
	return r, create.Validate()
}

// create returns the native request, without its source.
func (r record) create() engine.CreateBuild {
	return engine.CreateBuild{Template: r.Name + ":" + r.Tags[0], Tags: r.Tags[1:], Resources: r.Resources}
}
