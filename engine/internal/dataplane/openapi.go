package dataplane

import (
	"cmp"

	"github.com/danielgtaylor/huma/v2"
)

const securityScheme = "sessionToken"

// Describe adds the data plane's routes to an OpenAPI document.
func Describe(document *huma.OpenAPI) {
	if document.Components == nil {
		document.Components = &huma.Components{}
	}
	components := document.Components
	if components.Schemas == nil {
		components.Schemas = huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	}
	if components.SecuritySchemes == nil {
		components.SecuritySchemes = map[string]*huma.SecurityScheme{}
	}
	components.SecuritySchemes[securityScheme] = &huma.SecurityScheme{
		Type: "http", Scheme: "bearer", Description: "The token that came with the session. It opens that session alone.",
	}
	for _, e := range endpoints() {
		document.AddOperation(e.describe(components.Schemas))
	}
}

func (e endpoint) describe(schemas huma.Registry) *huma.Operation {
	operation := &huma.Operation{
		OperationID: e.id, Method: e.method, Path: e.path, Summary: e.summary,
		Description: "Served on the data plane's listener. " + e.doc,
		Tags:        []string{"Data plane"},
		Security:    []map[string][]string{{securityScheme: {}}},
		Responses: map[string]*huma.Response{
			"default": {Description: "Error", Content: jsonOf[dataPlaneError]().describe(schemas)},
		},
	}
	for _, p := range append([]param{sessionParam}, e.params...) {
		operation.Parameters = append(operation.Parameters, &huma.Param{
			Name: p.name, In: cmp.Or(p.in, "query"), Required: p.required, Description: p.doc,
			Schema: &huma.Schema{Type: cmp.Or(p.kind, huma.TypeString)},
		})
	}
	if e.socket {
		if e.request.schema != nil { // Its first frame has the token.
			operation.Security = []map[string][]string{{}}
		}
		operation.Responses["101"] = &huma.Response{Description: "Switching Protocols", Content: e.reply.describe(schemas)}
		operation.Extensions = map[string]any{"x-client-frames": e.request.describe(schemas)}
		return operation
	}
	operation.Responses["200"] = &huma.Response{Description: "OK", Content: e.reply.describe(schemas)}
	if e.request.mediaType != "" {
		operation.RequestBody = &huma.RequestBody{Required: true, Content: e.request.describe(schemas)}
	}
	return operation
}

func (c content) describe(schemas huma.Registry) map[string]*huma.MediaType {
	schema := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	if c.schema != nil {
		schema = schemas.Schema(c.schema, true, "")
	}
	return map[string]*huma.MediaType{c.mediaType: {Schema: schema}}
}
