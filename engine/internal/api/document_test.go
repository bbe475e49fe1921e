package api_test

import (
	"net/http"
	"strings"
)

// documentedRoute is an operation of the management API, as its OpenAPI document has it.
type documentedRoute struct {
	method, path string
	OperationID  string
	Parameters   []struct{ Name, In string }
}

func (r *rig) documentedRoutes() (routes []documentedRoute) {
	document := decode[struct {
		Paths map[string]map[string]documentedRoute
	}](r.get("/openapi.json"), http.StatusOK)
	for path, methods := range document.Paths {
		for method, route := range methods {
			route.method, route.path = strings.ToUpper(method), path
			if !strings.HasPrefix(path, "/v1/sessions/") { // The data plane has its own tests.
				routes = append(routes, route)
			}
		}
	}
	return routes
}
