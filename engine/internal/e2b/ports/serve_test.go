package ports

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"example.com/space/engine/internal/e2b/edge"
)

func TestAPageNeverHasTheListenersOrigin(t *testing.T) {
	const sandbox, own = "0123456789abcdef0123456789abcdef", "img-src *"
	for host, want := range map[string][]string{
		"80-" + sandbox + ".localhost": {own},
		"localhost":                    {own, "sandbox allow-scripts allow-forms"},
	} {
		request := httptest.NewRequest(http.MethodGet, "http://"+host, nil)
		request.Header.Set(edge.SandboxHeader, sandbox)
		request.Header.Set(edge.PortHeader, "80")
		target, _, err := TargetOf(request)
		header := http.Header{"Content-Security-Policy": {own}, "Set-Cookie": {"a=b; Domain=localhost"}}
		target.confine(&http.Response{Header: header})
		if err != nil || !slices.Equal(header["Content-Security-Policy"], want) || header.Get("Set-Cookie") != "a=b" {
			t.Errorf("at %s: got %v, %v", host, header, err)
		}
	}
}
