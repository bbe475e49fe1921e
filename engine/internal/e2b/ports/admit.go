package ports

import (
	"net/http"
	"path"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
)

const trafficTokenHeader = "E2b-Traffic-Access-Token"

// admit returns the target's sandbox if the request may reach the port. It wakes nothing.
func admit(e *edge.Edge, r *http.Request, target Target) (store.Sandbox, error) {
	owned, err := holds(e, r, edge.ForEnvd, edge.AccessTokenHeader)
	if err != nil {
		return store.Sandbox{}, err
	}
	if target.Sandbox == "" {
		if target.Sandbox = owned.Sandbox; target.Sandbox == "" {
			return store.Sandbox{}, edge.Errorf(http.StatusBadRequest,
				"the request names a port and no sandbox: send %s too", edge.SandboxHeader)
		}
	}
	sandbox, err := e.Find(r.Context(), target.Sandbox)
	switch id := edge.Shorten(sandbox.ID); {
	case err != nil:
		return sandbox, err
	case owned.Sandbox == id:
		return sandbox, e.Guests.Admit(r.Context(), sandbox, owned.User)
	case target.Port == interpreter && !managesContexts(r):
		return sandbox, edge.Errorf(http.StatusUnauthorized,
			"port %d runs code, so it needs the sandbox's access token in %s", interpreter, edge.AccessTokenHeader)
	case edge.SettingsOf(sandbox.Sandbox).PublicTraffic:
		return sandbox, admitPublic(e, r, sandbox)
	}
	opened, err := holds(e, r, edge.ForTraffic, trafficTokenHeader)
	switch {
	case err != nil:
		return sandbox, err
	case opened.Sandbox != edge.Shorten(sandbox.ID):
		return sandbox, edge.Errorf(http.StatusForbidden,
			"the sandbox's ports are not public: send its traffic access token in %s", trafficTokenHeader)
	default:
		return sandbox, e.Guests.Admit(r.Context(), sandbox, opened.User)
	}
}

// admitPublic does not tell a caller without a token whose sandbox it is.
func admitPublic(e *edge.Edge, r *http.Request, sandbox store.Sandbox) error {
	err := e.Guests.Admit(r.Context(), sandbox, engine.PublicUser)
	if engine.CodeOf(err) == engine.CodeForbidden {
		return edge.Errorf(http.StatusForbidden,
			"the sandbox has a user-scoped secret, so its ports are not public: send its access token in %s", edge.AccessTokenHeader)
	}
	return err
}

// managesContexts is true of the code interpreter's calls that run no code. The SDKs send those without the access token.
func managesContexts(r *http.Request) bool {
	asked := r.URL.EscapedPath()
	return asked == path.Clean(r.URL.Path) && strings.HasPrefix(asked+"/", "/contexts/")
}

// holds returns what a header's token opens, or the zero value.
func holds(e *edge.Edge, r *http.Request, purpose edge.Purpose, header string) (edge.Access, error) {
	subject, caller, err := e.Redeem(r.Context(), purpose, r.Header.Get(header))
	if err == nil {
		return edge.Access{Sandbox: subject, User: caller.Owner.User}, nil
	}
	if engine.CodeOf(err) == engine.CodeUnauthorized {
		return edge.Access{}, nil
	}
	return edge.Access{}, err
}
