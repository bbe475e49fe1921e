package api_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/space/engine"
)

var pathParameter = regexp.MustCompile(`\{[^}]*\}`)

// unparsable are queries of which the standard library would drop a part.
var unparsable = []string{"label=a;b", "label=%zz", "%zz", "limit=1&label=%"}

// The routes and their parameters come from the API's document, so a new one is covered without being named here.
func TestNoRouteIgnoresAnEmptyOrMalformedFilter(t *testing.T) {
	r := newRig(t)
	id, declared := r.create(plain), 0
	for _, route := range r.documentedRoutes() {
		if route.path == "/healthz" {
			continue
		}
		queries := append([]string{"labels=a", "state="}, unparsable...)
		for _, param := range route.Parameters {
			if param.In != "query" || param.Name == "cursor" {
				continue
			}
			declared++
			queries = append(queries, param.Name, param.Name+"=", param.Name+"=&"+param.Name+"=a", param.Name+"=a&"+param.Name+"=")
		}
		for _, query := range queries {
			got := r.send(route.method, pathParameter.ReplaceAllString(route.path, string(id))+"?"+query, "{}")
			if got.status != http.StatusBadRequest || !strings.Contains(got.body, "query") {
				t.Errorf("%s with %q: status %d: %s", route.OperationID, query, got.status, got.body)
			}
		}
	}
	equal(t, declared > 30, true)
	equal(t, r.sandbox(id).State, engine.StateRunning)
	r.get(sandboxes + "?label==a").expect(http.StatusBadRequest)
	r.get(sandboxes + "?ref=a&ref=b").expect(http.StatusBadRequest)
	r.get(sandboxes+"?label=,").expect(http.StatusOK, `"data":[]`)
}

func TestAnEmptyPathSegmentReachesNoRoute(t *testing.T) {
	r := newRig(t)
	id := string(r.create(plain))
	for _, route := range r.documentedRoutes() {
		for _, place := range pathParameter.FindAllStringIndex(route.path, -1) {
			for _, segment := range []string{"", ".", ".."} {
				target := pathParameter.ReplaceAllString(route.path[:place[0]]+segment+route.path[place[1]:], id)
				r.send(route.method, target, "{}").expect(http.StatusNotFound, "there is no route")
			}
		}
	}
}

func TestAnEmptyFieldWidensNoScope(t *testing.T) {
	r := newRig(t)
	r.setSecret("v", "a.test", `,"scope":""`).expect(http.StatusUnprocessableEntity, "scope")
	r.post("/v1/tokens", `{"org":"acme","user":""}`).expect(http.StatusUnprocessableEntity, "user")
	r.post("/v1/tokens", `{"org":"","user":"ada"}`).expect(http.StatusUnprocessableEntity, "org")
}

func TestNoE2BRouteIgnoresAnEmptyOrMalformedFilter(t *testing.T) {
	r := newE2BRig(t)
	queries := append([]string{
		"metadata=", "state=", "template=", "startedAfter=", "sandboxID=", "name=", "start=", "end=", "level=", "labels=a",
		"metadata=a%3D1&metadata=b%3D2", "metadata=%26", "metadata=%3Da", "metadata=a%3D1%26a%3D2", "metadata=a%3D%25zz",
		"state=,", "state=running,", "state=gone",
	}, unparsable...)
	for _, route := range r.routes("0") {
		if route.opener != byKey {
			continue
		}
		for _, query := range queries {
			r.ask(route.method, route.target+"?"+query, "{}", as(r.owner)...).expect(http.StatusBadRequest)
		}
	}
	equal(t, r.sandbox(r.native).State, engine.StateRunning)
}

func TestAnEmptyPathSegmentReachesNoOtherE2BRoute(t *testing.T) {
	r := newE2BRig(t)
	for _, route := range r.routes("0") {
		_, pattern, _ := strings.Cut(route.pattern, " ")
		for _, place := range pathParameter.FindAllStringIndex(pattern, -1) {
			target := pathParameter.ReplaceAllString(pattern[:place[0]]+pattern[place[1]:], "private")
			if got := r.ask(route.method, target, "{}", as(r.owner)...); got.status < http.StatusBadRequest {
				t.Errorf("%s %s: status %d: %s", route.method, target, got.status, got.body)
			}
		}
	}
}
