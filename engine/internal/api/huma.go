package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"example.com/space/engine"
	"example.com/space/engine/internal/jsonshape"
	"example.com/space/engine/internal/service"
)

const (
	jsonType        = "application/json"
	jsonLinesType   = "application/jsonl"
	tarType         = "application/x-tar"
	maxBodyBytes    = service.MaxRequestBytes
	bodyReadTimeout = time.Minute
	tokenScheme     = "managementToken"
)

// huma takes these settings only as globals.
func init() {
	huma.DefaultArrayNullable = false
	huma.NewError = func(status int, message string, problems ...error) huma.StatusError {
		return rejection(status, message, problems...)
	}
	huma.NewErrorWithContext = func(ctx huma.Context, status int, message string, problems ...error) huma.StatusError {
		_, w := humago.Unwrap(ctx)
		return rejection(status, message, problems...).stamp(w.Header())
	}
}

func newHumaAPI(mux humago.Mux) huma.API {
	schemas := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[engine.MetadataValue](), reflect.TypeFor[metadataValue]())
	return humago.New(mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:  "3.1.0",
			Info:     &huma.Info{Title: "space", Version: engine.Version()},
			Security: []map[string][]string{{tokenScheme: {}}},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{tokenScheme: {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats: map[string]huma.Format{jsonType: {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}},
	})
}

func unmarshal(text []byte, into any) error {
	if err := jsonshape.Check(text); err != nil {
		return err
	}
	err := json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(wrong.Value, "number ") {
		err = json.Unmarshal(jsonshape.PlainIntegers(text), into)
	}
	return jsonshape.Explain(err)
}

// metadataValue stands for engine.MetadataValue in the document.
type metadataValue struct{}

// Schema implements huma.SchemaProvider.
func (metadataValue) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger}, {Type: huma.TypeBoolean}}}
}

func schemaOf[T any](registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

func (s *Server) schemas() huma.Registry { return s.api.OpenAPI().Components.Schemas }

func op(id, method, path string, status int, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: method, Path: path, DefaultStatus: status, Summary: summary}
}

func get(id, path, summary string) huma.Operation {
	return op(id, http.MethodGet, path, http.StatusOK, summary)
}

var binarySchema = &huma.Schema{Type: huma.TypeString, Format: "binary"}

// streamed documents the response of a GET route that writes its own.
func streamed(operation huma.Operation, contentType string, schema *huma.Schema, description string) huma.Operation {
	operation.Responses = map[string]*huma.Response{"200": {
		Description: description, Content: map[string]*huma.MediaType{contentType: {Schema: schema}},
	}}
	return operation
}
