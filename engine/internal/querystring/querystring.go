// Package querystring checks a request's query before a handler reads it. The standard library drops a parameter that
// does not parse, and handlers take an empty one for an absent one. Either would turn a filtered list into a full one.
package querystring

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"example.com/space/engine"
)

// Param is a query parameter that a route takes.
type Param struct {
	Name string
	// Repeats allows more than one value.
	Repeats bool
	// MayBeEmpty is for a page's cursor, which a client's loop starts as empty.
	MayBeEmpty bool
}

// Check refuses a query that is malformed, or that has an unknown, empty or repeated parameter.
// Its errors quote no values, which may be secrets.
func Check(raw string, known []Param) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return engine.Errorf(engine.CodeInvalidRequest, "the query string is malformed: percent-encode its values")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch i := slices.IndexFunc(known, func(p Param) bool { return p.Name == name }); {
		case i < 0:
			return engine.Errorf(engine.CodeInvalidRequest,
				"space does not support the query parameter %.80q on this route, which takes %s", name, namesOf(known))
		case len(query[name]) > 1 && !known[i].Repeats:
			return engine.Errorf(engine.CodeInvalidRequest, "the query has %s more than once: give one", name)
		case slices.Contains(query[name], "") && !known[i].MayBeEmpty:
			return engine.Errorf(engine.CodeInvalidRequest, "the query parameter %s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

func namesOf(params []Param) string {
	if len(params) == 0 {
		return "none"
	}
	var names []string
	for _, param := range params {
		names = append(names, param.Name)
	}
	return strings.Join(names, ", ")
}
