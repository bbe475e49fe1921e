package api

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

const (
	documentPath = "/openapi.json"
	// contractPath describes only the operations that programs written for SPACE rely on.
	contractPath = "/openapi-m1.json"
	schemaPrefix = "#/components/schemas/"
)

var contractOperations = []string{
	"createSandbox", "listSandboxes", "getSandbox", "deleteSandbox", "pauseSandbox", "suspendSandbox", "wakeSandbox", "getOperation",
	"createCommand", "listProcesses", "getProcess", "killProcess", "signalProcess", "streamSessionEvents",
}

func (s *Server) documentRoutes() {
	document := s.api.OpenAPI()
	s.DataPlane.Describe(document)
	// huma has no way to declare an object that may be null.
	for schema, field := range map[string]string{"Operation": "result", "Build": "failure"} {
		fields := s.schemas().Map()[schema].Properties
		fields[field] = &huma.Schema{OneOf: []*huma.Schema{fields[field], {Type: "null"}}}
	}

	s.serveDocument("getDocument", documentPath, func() ([]byte, error) { return withConstraints(json.Marshal(document)) })
	s.serveDocument("getContract", contractPath, func() ([]byte, error) { return withConstraints(contractOf(document)) })
}

func (s *Server) serveDocument(id, path string, render func() ([]byte, error)) {
	operation := get(id, path, "")
	operation.Hidden = true
	render = sync.OnceValues(render)
	route(s, operation, func(*call, *struct{}) (json.RawMessage, error) { return render() })
}

// contractOf renders the contract's part of the document, with paths that leave /v1 to the server's URL.
func contractOf(whole *huma.OpenAPI) ([]byte, error) {
	paths := map[string]map[string]*huma.Operation{}
	for path, item := range whole.Paths {
		path = strings.TrimPrefix(path, "/v1")
		for method, operation := range map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodDelete: item.Delete} {
			if operation == nil || !slices.Contains(contractOperations, operation.OperationID) {
				continue
			}
			if paths[path] == nil {
				paths[path] = map[string]*huma.Operation{}
			}
			paths[path][strings.ToLower(method)] = operation
		}
	}
	schemas := map[string]*huma.Schema{}
	if err := collectSchemas(paths, whole.Components.Schemas.Map(), schemas); err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{
		"openapi": whole.OpenAPI, "info": whole.Info, "security": whole.Security, "servers": []huma.Server{{URL: "/v1"}}, "paths": paths,
		"components": map[string]any{"schemas": schemas, "securitySchemes": whole.Components.SecuritySchemes},
	})
}

var schemaReference = regexp.MustCompile(`"` + schemaPrefix + `([^"]+)"`)

// collectSchemas copies to used the schemas that part refers to, directly or not.
func collectSchemas[Schema any](part any, all, used map[string]Schema) error {
	text, err := json.Marshal(part)
	for _, match := range schemaReference.FindAllSubmatch(text, -1) {
		name := string(match[1])
		if _, seen := used[name]; !seen && err == nil {
			used[name] = all[name]
			err = collectSchemas(all[name], all, used)
		}
	}
	return err
}
