package sandboxes

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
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
		if _, repeated := metadata[key]; repeated || key == "" || len(pairs[escapedKey]) > 1 {
			keyErr = errors.New("a key is empty, or is given twice")
		}
		metadata[key], err = value, cmp.Or(err, keyErr, valueErr)
	}
	if err == nil && text != "" && len(metadata) == 0 {
		err = errors.New("it has no key")
	}
	if err != nil {
		return nil, invalid("the metadata filter is not like key=value&other=value: %.200s", err)
	}
	return metadata, nil
}

func (s server) parseFilter(c *edge.Call) (f filter, err error) {
	query := c.R.URL.Query()
	for _, list := range query["state"] {
		for text := range strings.SplitSeq(list, ",") {
			if state(text) != running && state(text) != paused {
				return f, invalid("state %.40q is unknown: use running or paused", text)
			}
			f.states = append(f.states, state(text))
		}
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

func (f filter) choose(stored []engine.Sandbox) []summary {
	found := []summary{}
	for _, one := range stored {
		if b := withSettings(one); f.admits(b) {
			found = append(found, b.summary())
		}
	}
	return found
}

// allRunning reads no suspended sandbox, since those pile up.
func (s server) allRunning(c *edge.Call, wanted filter) ([]summary, error) {
	stored, err := s.Sandboxes.Unsuspended(c, c.Caller)
	return slices.DeleteFunc(wanted.choose(stored), func(b summary) bool { return b.State != running }), err
}

// enoughFor returns the page's sandboxes and at least one more, if there is one. Only a page of the oldest reads them all.
func (s server) enoughFor(c *edge.Call, wanted filter, asked paging) (found []summary, err error) {
	query := store.SandboxQuery{Limit: maxPageSize + 1}
	for key, value := range wanted.metadata { // One label narrows the search, and the filter checks the others.
		query.Labels = []store.Label{{Key: key, Value: &value}}
	}
	newestFirst := asked.direction < 0
	if newestFirst && asked.last != "" {
		if query.Before, err = edge.SandboxID(string(asked.last)); err != nil {
			return nil, err
		}
	}
	for {
		stored, err := s.Sandboxes.Search(c, c.Caller, query)
		found = append(found, wanted.choose(stored)...)
		if err != nil || len(stored) < query.Limit || newestFirst && len(found) > asked.size {
			return found, err
		}
		query.Before = stored[len(stored)-1].ID
	}
}

func (s server) list(c *edge.Call) error {
	wanted, filterErr := s.parseFilter(c)
	asked, pagingErr := parsePaging(c.R.URL.Query())
	if err := cmp.Or(filterErr, pagingErr); err != nil {
		return err
	}
	found, err := s.allRunning(c, wanted)
	if err != nil {
		return err
	}
	c.W.Header().Set("X-Total-Running", strconv.Itoa(len(found)))
	if len(wanted.states) == 0 || slices.Contains(wanted.states, paused) {
		if found, err = s.enoughFor(c, wanted, asked); err != nil {
			return err
		}
	}
	if found, err = page(c, found, func(b summary) edge.ShortID { return b.SandboxID }); err != nil {
		return err
	}
	return c.Reply(http.StatusOK, found)
}

// listRunning is the first version of the list, which has no pages.
func (s server) listRunning(c *edge.Call) error {
	wanted, err := s.parseFilter(c)
	if err != nil {
		return err
	}
	found, err := s.allRunning(c, wanted)
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, found)
}
