package dataplane

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/querystring"
	"example.com/space/engine/internal/sessiontoken"
)

// checkQuery refuses a token in the URL, which proxies and logs keep, even beside a good one in the header.
// It also refuses a query that would be read only in part.
func checkQuery(r *http.Request) error {
	isToken := func(value string) bool { return strings.HasPrefix(value, "dpt_") }
	for name, values := range r.URL.Query() {
		namesFile := name == pathParam.name || name == toParam.name || name == userParam.name
		if strings.Contains(strings.ToLower(name), "token") || (!namesFile && slices.ContainsFunc(values, isToken)) {
			return engine.Errorf(engine.CodeUnauthorized,
				"a token in the query string is refused: send it as a bearer token, or in a WebSocket's attach frame")
		}
	}
	return querystring.Check(r.URL.RawQuery, queryParams())
}

// queryParams are those of all endpoints together.
var queryParams = sync.OnceValue(func() (all []querystring.Param) {
	for _, e := range endpoints() {
		for _, p := range e.params {
			if param := (querystring.Param{Name: p.name, MayBeEmpty: p == cursorParam}); p.in == "" && !slices.Contains(all, param) {
				all = append(all, param)
			}
		}
	}
	return all
})

// sessionParser reads the id of one kind of session, so that a token opens only the routes of its kind.
type sessionParser func(text string) (engine.SessionID, error)

func processSession(text string) (engine.SessionID, error) {
	id, err := engine.ParseProcessID(text)
	return engine.SessionID(id), err
}

func fileSession(text string) (engine.SessionID, error) {
	if !strings.HasPrefix(text, engine.FileSessionIDPrefix) {
		return "", engine.Errorf(engine.CodeInvalidRequest,
			"%.80q is not a file session's id: get one from POST /v1/sandboxes/{sandbox_id}/file-sessions", text)
	}
	return engine.SessionID(text), nil
}

// admit checks a request's bearer token against the session in its path.
func (s *Server) admit(r *http.Request, parse sessionParser) (sessiontoken.Grant, error) {
	token := httpserve.BearerToken(r)
	if token == "" {
		return sessiontoken.Grant{}, engine.Errorf(engine.CodeUnauthorized,
			"the request has no token: send the session's token as `Authorization: Bearer TOKEN`")
	}
	session, err := parse(r.PathValue(sessionParam.name))
	if err != nil {
		return sessiontoken.Grant{}, err
	}
	return s.tokens.Verify(session, token, time.Now())
}
