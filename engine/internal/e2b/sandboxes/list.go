package sandboxes

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/edge"
)

type filter struct {
	metadata     map[string]string
	states       []state
	startedAfter time.Time
	// template has no tag if any will do.
	template engine.TemplateRef
}

func (f filter) admits(b sandbox) bool {
	for key, wanted := range f.metadata {
		if value, has := b.Metadata[key]; !has || value.String() != wanted {
			return false
		}
	}
	ref, _ := engine.ParseTemplateRef(b.template()) // The engine has checked it.
	if f.template.Name != "" && ref != f.template && (engine.TemplateRef{Name: ref.Name}) != f.template {
		return false
	}
	return b.visible() && (len(f.states) == 0 || slices.Contains(f.states, b.state())) && !b.CreatedAt.Before(f.startedAfter)
}

// parseMetadata undoes two layers of escapes. The query that it came in was the third.
func parseMetadata(text string) (map[string]string, error) {
	pairs, err := url.ParseQuery(text)
	metadata := map[string]string{}
	for escapedKey := range pairs {
		key, keyErr := url.PathUnescape(escapedKey)
		value, valueErr := url.PathUnescape(pairs.Get(escapedKey))
		metadata[key], err = value, cmp.Or(err, keyErr, valueErr)
	}
	if err != nil {
		return nil, invalid("the metadata filter is not like key=value&other=value: %.200s", err)
	}
	return metadata, nil
}

func (s server) parseFilter(c *edge.Call) (f filter, err error) {
	query := c.R.URL.Query()
	for _, text := range strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' }) {
		if state(text) != running && state(text) != paused {
			return f, invalid("state %.40q is unknown: use running or paused", text)
		}
		f.states = append(f.states, state(text))
	}
	if text := query.Get("startedAfter"); text != "" {
		if f.startedAfter, err = time.Parse(time.RFC3339, text); err != nil {
			return f, invalid("startedAfter %.40q is not a time: write it like 2026-01-31T12:00:00Z", text)
		}
	}
	if text := query.Get("template"); text != "" {
		origin, err := builds.Resolve(c, s.Edge, text)
		if err != nil {
			return f, err
		}
		if origin.Snapshot != "" {
			return f, edge.Unsupported("a snapshot's id as the template filter (give the snapshot a name)")
		}
		if f.template, err = engine.ParseTemplateRef(origin.Template); err != nil {
			return f, err
		}
		if !strings.Contains(text, ":") {
			f.template.Tag = ""
		}
	}
	f.metadata, err = parseMetadata(query.Get("metadata"))
	return f, err
}

func (s server) matching(c *edge.Call) ([]summary, error) {
	wanted, err := s.parseFilter(c)
	if err != nil {
		return nil, err
	}
	all, err := s.Native.Sandboxes(c)
	found := []summary{}
	for _, native := range all {
		if b := withSettings(native); wanted.admits(b) {
			found = append(found, b.summary())
		}
	}
	return found, err
}

func onlyRunning(all []summary) []summary {
	return slices.DeleteFunc(slices.Clone(all), func(b summary) bool { return b.State != running })
}

func (s server) list(c *edge.Call) error {
	found, err := s.matching(c)
	if err != nil {
		return err
	}
	c.W.Header().Set("X-Total-Running", strconv.Itoa(len(onlyRunning(found))))
	if found, err = page(c, found, func(b summary) edge.ShortID { return b.SandboxID }); err != nil {
		return err
	}
	return edge.Reply(c.W, http.StatusOK, found)
}

// listRunning is the first version of the list, which has no pages.
func (s server) listRunning(c *edge.Call) error {
	found, err := s.matching(c)
	if err != nil {
		return err
	}
	return edge.Reply(c.W, http.StatusOK, onlyRunning(found))
}
