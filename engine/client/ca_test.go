package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine/lib/pki"
)

func TestTheTokenGoesOnlyToAnEngineThatItsCAVouchesFor(t *testing.T) {
	own, ownErr := pki.NewListenerCA([]byte("own"), netip.Addr{})
	other, otherErr := pki.NewListenerCA([]byte("other"), netip.Addr{})
	if err := errors.Join(ownErr, otherErr); err != nil {
		t.Fatal(err)
	}
	var served atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		served.Add(1)
		_, _ = fmt.Fprint(w, `{"data":[]}`)
	}))
	server.Listener, server.Config.ErrorLog = tls.NewListener(server.Listener, own.Config()), log.New(io.Discard, "", 0)
	server.Start()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	address := strings.Replace(server.URL, "http:", "https:", 1)
	for name, value := range map[string]string{
		"SPACE_API_URL": address, "SPACE_DATA_PLANE_URL": address, "SPACE_API_TOKEN": "token", "SPACE_CA_FILE": file,
	} {
		t.Setenv(name, value)
	}
	for ca, trusted := range map[string]bool{string(own.PEM()): true, string(other.PEM()): false, "no certificate": false, "": false} {
		served.Store(0)
		if err := os.WriteFile(file, []byte(ca), 0o600); err != nil {
			t.Fatal(err)
		}
		api, err := FromEnv()
		if err == nil {
			_, err = api.Nodes(t.Context())
		}
		if (err == nil) != trusted || (served.Load() > 0) != trusted {
			t.Errorf("with the CA %.40q, %d requests were served: %v", ca, served.Load(), err)
		}
	}
}
