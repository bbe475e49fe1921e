package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
)

// refusal is an engine.Error with its HTTP status.
type refusal struct {
	status int
	body   *engine.Error
}

func (r *refusal) Error() string { return r.body.Message }

// GetStatus implements huma.StatusError.
func (r *refusal) GetStatus() int { return r.status }

// MarshalJSON implements json.Marshaler.
func (r *refusal) MarshalJSON() ([]byte, error) { return json.Marshal(r.body) }

// Schema implements huma.SchemaProvider.
func (r *refusal) Schema(registry huma.Registry) *huma.Schema {
	return schemaOf[engine.Error](registry)
}

// stamp ties the refusal to a response: it takes the request's id, and sets the headers that go with it.
func (r *refusal) stamp(header http.Header) *refusal {
	r.body.RequestID = header.Get(requestIDHeader)
	if r.body.Retryable {
		header.Set("Retry-After", "1")
	}
	if r.status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	}
	return r
}

func (r *refusal) write(w http.ResponseWriter) { httpserve.WriteJSON(w, r.status, r.body) }

func (s *Server) refuse(c *call, err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known.stamp(c.w.Header())
	}
	if c.Err() != nil && errors.Is(err, context.Canceled) {
		err = engine.Errorf(engine.CodeServiceUnavailable, "the engine is stopping: try again, or start it with `space up`")
	}
	body := engine.AsError(err)
	refused := (&refusal{status: body.Code.HTTPStatus(), body: body}).stamp(c.w.Header())
	if refused.status == http.StatusInternalServerError {
		s.Log.Error("request failed", "request", body.RequestID, "method", c.r.Method, "path", c.r.URL.Path, "error", err)
	}
	return refused
}

func invalid(format string, args ...any) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

const maxDetails = 10

// rejection converts huma's validation errors to this API's format. Values are left out: they may be secrets.
func rejection(status int, message string, problems ...error) *refusal {
	body := invalid("%s", message)
	var found []string
	wrongSchema, unknownField := false, false
	for _, problem := range problems[:min(len(problems), maxDetails)] {
		detail, ok := errors.AsType[*huma.ErrorDetail](problem)
		if !ok {
			detail = &huma.ErrorDetail{Location: "body", Message: fmt.Sprint(problem)}
		}
		body.Details = append(body.Details,
			engine.Detail{Key: fmt.Sprintf("%.200s", detail.Location), Value: fmt.Sprintf("%.300s", detail.Message)})
		found = append(found, fmt.Sprintf("%.200s: %.300s", detail.Location, detail.Message))
		wrongSchema = wrongSchema || isSchemaError(detail)
		unknownField = unknownField || detail.Message == validation.MsgUnexpectedProperty
	}
	if unknownField {
		body = body.WithReason(engine.ReasonUnknownField)
	}
	switch {
	case status == http.StatusUnsupportedMediaType:
		body.Message = "the body is not JSON: send it with Content-Type: " + jsonType
	case status == http.StatusRequestEntityTooLarge:
		body.Message = fmt.Sprintf("the body is over %d bytes: send large data as a file or on stdin", maxBodyBytes)
	case len(found) > 0:
		body.Message = "the request is malformed (" + strings.Join(found, "; ") + "): see " + documentPath
	}
	if status == http.StatusInternalServerError || (status == http.StatusUnprocessableEntity && !wrongSchema) {
		status = http.StatusBadRequest // huma says 500 for a body that was cut short.
	}
	return &refusal{status: status, body: body}
}

// isSchemaError tells a wrong type, or a missing or unknown field, from a bad value. huma calls both 422.
func isSchemaError(detail *huma.ErrorDetail) bool {
	isRange := strings.HasPrefix(detail.Message, "expected number ")
	isSchema := strings.HasPrefix(detail.Message, "expected ") || strings.HasPrefix(detail.Message, "unexpected property")
	return strings.HasPrefix(detail.Location, "body") && isSchema && !isRange
}
