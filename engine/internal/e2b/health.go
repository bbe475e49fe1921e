package e2b

import (
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// health is how the SDKs ask whether a sandbox runs. A request that names none asks about the listener.
func (s *Server) health(w http.ResponseWriter, r *http.Request) (err error) {
	switch named := edge.ShortID(r.Header.Get(edge.SandboxHeader)); {
	case r.Header.Get(edge.AccessTokenHeader) != "":
		_, err = s.edge.Admit(r)
	case named != "":
		err = s.runs(r, named)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// runs wakes nothing, since its caller has shown no token.
func (s *Server) runs(r *http.Request, id edge.ShortID) error {
	sandbox, err := s.edge.Find(r.Context(), id)
	if err == nil && sandbox.State != engine.StateRunning {
		return edge.Gone(id)
	}
	return err
}
