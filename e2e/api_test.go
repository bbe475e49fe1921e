//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// These tests spell out the wire format, so that a change to package engine cannot move the contract unnoticed.

const (
	uuidV7    = `[0-9a-f]{8}-?[0-9a-f]{4}-?7[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}`
	unknownID = "01900000-0000-7000-8000-000000000000"
)

type object map[string]json.RawMessage

func (o object) has(t *testing.T, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if _, ok := o[name]; !ok {
			t.Errorf("no %s in %s", name, o)
		}
	}
}

// text is a field's value, without a string's quotes.
func (o object) text(name string) string { return strings.Trim(string(o[name]), `"`) }

func hasFields(t *testing.T, body, names string) object {
	t.Helper()
	fields := h.Decode[object](t, body)
	fields.has(t, names)
	return fields
}

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(text) {
		t.Errorf("%q does not match %s", text, pattern)
	}
}

type page[T any] struct {
	Data       []T
	NextCursor string `json:"next_cursor"`
}

func isError(t *testing.T, reply h.Reply, code string) {
	t.Helper()
	fields := hasFields(t, reply.Body, "code message request_id retryable details")
	h.Equal(t, "code", fields.text("code"), code)
	h.Equal(t, "request id", fields.text("request_id"), reply.Header.Get("X-Request-Id"))
	h.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "")
	matches(t, fields.text("details"), `(?s)\[.*\]`)
}

func isDataPlaneError(t *testing.T, reply h.Reply) {
	t.Helper()
	h.Decode[struct{ Error object }](t, reply.Body).Error.has(t, "code message retryable")
}

// finish follows an operation's events to its end, and returns it.
func finish(t *testing.T, api h.Caller, ref object) object {
	t.Helper()
	path := "GET /v1/operations/" + ref.text("operation_id")
	events := api.Stream(path+"/events", "", 200).Until("")
	h.Equal(t, "the last event", h.Decode[object](t, events[len(events)-1].Data).text("state"), "succeeded")
	return hasFields(t, api.Do(path, "", 200).Body, `id kind state target_type target_id progress_message
		terminal_error_code terminal_error result created_at started_at completed_at updated_at`)
}

func TestAPISandboxLifecycle(t *testing.T) {
	quick(t)
	api, _ := space.HTTP(t)
	reply := api.Do("POST /v1/sandboxes", `{"template":"base","runtime":"fc","metadata":{"b":true,"n":7,"s":"x"},"idle_timeout":"2d"}`, 202)
	matches(t, reply.Header.Get("X-Request-Id"), ".+")
	ref := hasFields(t, reply.Body, "operation_id sandbox_id")
	path := "/v1/sandboxes/" + space.Adopt(t, ref.text("sandbox_id")).ID
	matches(t, ref.text("sandbox_id")+ref.text("operation_id"), "sbx_"+uuidV7+"op_"+uuidV7)
	operation := finish(t, api, ref)
	h.Equal(t, "kind", operation.text("kind"), "create_sandbox")
	hasFields(t, operation.text("result"), "type sandbox_id state action")

	sandbox := hasFields(t, api.Do("GET "+path, "", 200).Body,
		"id name state failure_code conditions template template_digest resources metadata created_at updated_at vmm")
	h.Equal(t, "name and state", sandbox.text("name")+" "+sandbox.text("state"), "null running")
	h.Equal(t, "metadata", sandbox.text("metadata"), `{"b":true,"n":7,"s":"x"}`)
	hasFields(t, sandbox.text("resources"), "vcpu memory_mib disk_mib")
	h.Decode[[]object](t, sandbox.text("conditions"))[0].has(t, "condition_type status reason message")
	h.Equal(t, "processes", hasFields(t, api.Do("GET "+path+"/processes", "", 200).Body, "next_cursor").text("data"), "[]")

	finish(t, api, h.Decode[object](t, api.Do("DELETE "+path, "", 202).Body))
	isError(t, api.Do("GET "+path, "", 404), "not_found")
	api.Do("GET /v1/operations/"+ref.text("operation_id"), "", 200)
}

func TestAPIRefusals(t *testing.T) {
	quick(t)
	api, _ := space.HTTP(t)
	const create = "POST /v1/sandboxes"
	for _, request := range []string{create, "GET /v1/sandboxes", "GET /v1/status", "GET /v1/pools", "GET /openapi.json"} {
		isError(t, api.With("Authorization", "").Do(request, "", 401), "unauthorized")
		isError(t, api.As("wrong").Do(request, "", 401), "unauthorized")
	}
	isError(t, api.Do("GET /v1/sandboxes/nonsense", "", 400), "invalid_request")
	isError(t, api.Do("GET /v1/sandboxes?cursor=nonsense", "", 400), "invalid_request")
	isError(t, api.Do("GET /v1/sandboxes/sbx_"+unknownID, "", 404), "not_found")
	isError(t, api.Do("GET /v1/operations/op_"+unknownID, "", 404), "not_found")
	isError(t, api.Do(create, `{"template":"no-such-template"}`, 404), "not_found")
	isError(t, api.Do(create, `{"template":`, 400), "invalid_request")
	isError(t, api.Do(create, `{"template":"base","name":"not a name"}`, 400), "invalid_request")
	isError(t, api.Do(create, `{"template":7}`, 422), "invalid_request")
	isError(t, api.With("Content-Type", "text/plain").Do(create, "base", 415), "invalid_request")
	isError(t, api.Do(create, `{"template":"`+strings.Repeat("x", 8<<20)+`"}`, 413), "invalid_request")
}

func TestAPIIdempotencyAndPaging(t *testing.T) {
	long(t)
	api, _ := space.HTTP(t)
	label := unique("page")
	body := fmt.Sprintf(`{"template":"base","metadata":{%q:"1"}}`, label)
	var newestFirst []string
	for range 3 {
		keyed := api.With("Idempotency-Key", unique("key"))
		first := h.Decode[object](t, keyed.Do("POST /v1/sandboxes", body, 202).Body)
		newestFirst = append([]string{space.Adopt(t, first.text("sandbox_id")).ID}, newestFirst...)
		again := h.Decode[object](t, keyed.Do("POST /v1/sandboxes", body, 202).Body)
		h.Equal(t, "the replay", again.text("operation_id"), first.text("operation_id"))
		isError(t, keyed.Do("POST /v1/sandboxes", `{"template":"base"}`, 409), "idempotency_conflict")
	}
	list := "GET /v1/sandboxes?limit=2&label=" + label
	first := h.Decode[page[struct{ ID string }]](t, api.Do(list, "", 200).Body)
	last := api.Do(list+"&cursor="+first.NextCursor, "", 200).Body
	h.Equal(t, "the last cursor", h.Decode[object](t, last).text("next_cursor"), "null")
	var listed []string
	for _, sandbox := range append(first.Data, h.Decode[page[struct{ ID string }]](t, last).Data...) {
		listed = append(listed, sandbox.ID)
	}
	h.Equal(t, "the pages", listed, newestFirst)
}

func TestOpenAPIDocuments(t *testing.T) {
	quick(t)
	api, _ := space.HTTP(t)
	contract, whole := api.With("Authorization", "").Do("GET /openapi-m1.json", "", 200).Body, api.Do("GET /openapi.json", "", 200).Body
	for id := range strings.FieldsSeq(`createSandbox listSandboxes getSandbox deleteSandbox pauseSandbox suspendSandbox wakeSandbox getOperation
		createCommand listProcesses getProcess killProcess signalProcess streamSessionEvents`) {
		h.Contains(t, contract, `"`+id+`"`)
		h.Contains(t, whole, `"`+id+`"`)
	}
	h.Equal(t, "the contract's operations", strings.Count(contract, `"operationId"`), 14)
	paths := h.Decode[struct{ Paths object }](t, contract).Paths
	paths.has(t, "/sandboxes /sessions/{session_id}/events")
	for path := range paths {
		matches(t, path, "/(sandboxes|operations|sessions).*")
	}
	h.Decode[struct{ Paths object }](t, whole).Paths.has(t, "/v1/sandboxes /v1/pools /v1/sessions/{session_id}/attach /v1/sessions/{session_id}/files")
}
