package builds

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
)

// nativeTags translates tags, each of which may have the template's name before it, and drops repeats.
func nativeTags(name string, tags []string) ([]string, error) {
	if len(tags) == 0 || len(tags) > engine.MaxBuildTags {
		return nil, invalid("give from 1 to %d tags", engine.MaxBuildTags)
	}
	var native []string
	for _, tag := range tags {
		text := tag
		if !strings.Contains(tag, ":") {
			text = name + ":" + tag
		}
		ref, err := parseRef(text)
		if err != nil || ref.Name != name || ref.Tag == "" {
			return nil, invalid("%.200q is not a tag of %s: write at most 128 letters, digits, dots, hyphens and underscores, "+
				"that start with no dot or hyphen", tag, name)
		}
		if !slices.Contains(native, ref.Tag) {
			native = append(native, ref.Tag)
		}
	}
	return native, nil
}

func swapTags(tags []string) []string {
	swapped := make([]string, len(tags))
	for i, tag := range tags {
		swapped[i] = swapTag(tag)
	}
	return swapped
}

type tagAssignment struct {
	Target string   `json:"target"`
	Tags   []string `json:"tags"`
}

type assignedTags struct {
	BuildID buildID  `json:"buildID"`
	Tags    []string `json:"tags"`
}

func (s server) assignTags(c *edge.Call) error {
	in, err := edge.Body[tagAssignment](c.R)
	if err != nil {
		return err
	}
	ref, err := resolveRef(c, s.Edge, in.Target)
	if err != nil {
		return err
	}
	tags, err := nativeTags(ref.Name, in.Tags)
	if err != nil {
		return err
	}
	source, err := s.Templates.Get(c, c.Caller, ref.String())
	if err != nil {
		return err
	}
	h, err := s.history(c)
	for i := 0; err == nil && i < len(tags); i++ {
		tag := service.TagTemplate{Source: ref.Name + "@" + string(source.Digest), Target: ref.Name + ":" + tags[i]}
		_, err = s.Templates.Tag(c, c.Caller, tag, service.Key{})
	}
	if err != nil {
		return err
	}
	return c.Reply(http.StatusCreated, assignedTags{h.buildOf(source), swapTags(tags)})
}

type tagRemoval struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func (s server) removeTags(c *edge.Call) error {
	if c.R.ContentLength == 0 { // The path is also that of a template named tags.
		return s.removeNamed(c, "tags")
	}
	in, err := edge.Body[tagRemoval](c.R)
	if err != nil {
		return err
	}
	found, err := s.tagsOf(c, in.Name)
	if err != nil {
		return err
	}
	tags, err := nativeTags(found[0].Name, in.Tags)
	if err != nil {
		return err
	}
	if slices.Contains(tags, engine.DefaultTag) {
		return invalid("the tag %s cannot be removed: assign it to another build, or delete the template", defaultTag)
	}
	return s.untag(c, slices.DeleteFunc(found, func(t engine.Template) bool { return !slices.Contains(tags, t.Tag) }))
}

func (s server) untag(c *edge.Call, tags []engine.Template) error {
	for _, t := range tags {
		if _, err := s.Templates.Remove(c, c.Caller, t.Name+":"+t.Tag, service.Key{}); err != nil && !isMissing(err) {
			return err
		}
	}
	return c.NoContent(nil)
}

type tagReply struct {
	Tag       string    `json:"tag"`
	BuildID   buildID   `json:"buildID"`
	CreatedAt time.Time `json:"createdAt"`
}

func (s server) listTags(c *edge.Call, templateID string) error {
	found, err := s.tagsOf(c, templateID)
	if err != nil {
		return err
	}
	h, err := s.history(c)
	if err != nil {
		return err
	}
	reply := make([]tagReply, len(found))
	for i, t := range found {
		reply[i] = tagReply{swapTag(t.Tag), h.buildOf(t), t.CreatedAt}
	}
	return c.Reply(http.StatusOK, reply)
}

// tagsOf returns all tags of a name, or the one of name:tag. None is CodeNotFound.
func (s server) tagsOf(c *edge.Call, templateID string) ([]engine.Template, error) {
	ref, invalidErr := parseRef(templateID)
	all, err := service.All(c, c.Caller, s.Templates.List)
	if err != nil {
		return nil, err
	}
	tagged := strings.Contains(templateID, ":")
	found := slices.DeleteFunc(all, func(t engine.Template) bool { return t.Name != ref.Name || tagged && t.Tag != ref.Tag })
	if invalidErr != nil || len(found) == 0 {
		return nil, engine.Errorf(engine.CodeNotFound, "template %.200q does not exist: see `space template ls`", templateID)
	}
	return found, nil
}
