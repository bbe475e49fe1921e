//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"os"
	"testing"

	"example.com/space/e2e/internal/mocknet"
	"example.com/space/templates"
)

// TestBrowsers runs the tests in testdata/e2b/python/browsers: Playwright on the browser template, E2B's SDK on the
// desktop template, and a sandbox's page in the host's Chromium.
func TestBrowsers(t *testing.T) {
	sdks := os.Getenv("SPACE_E2E_SDKS")
	if sdks == "" || space != nil {
		t.Skip("needs Playwright and a network with no route out: run `make test-browsers`")
	}
	internet, own := mocknet.Start(t), suite.OwnEngine(t, "browsers")
	t.Setenv("SSL_CERT_FILE", internet.CAFile)
	own.Up(t)
	own.KeepE2BOnBase(t)
	site := internet.Site("allowed")
	site.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><body style="background: green"><a href="/report">Report</a> <input>`)
	})
	site.HandleFunc("/report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="report.txt"`)
		_, _ = io.WriteString(w, "the report")
	})
	user := newE2BUser(t, own, sdks, mocknet.ResolveLocalhost(t)).with("SITE="+site.Name, "OTHER_SITE="+internet.Site("other").Name)
	for name, template := range map[string]string{"browser": templates.Browser, "desktop": templates.Desktop, "pages": templates.E2BBase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own.Must(t, "run", template, "--", "true")
			user.pytest(t, "browsers/test_"+name+".py", "frameworks")
		})
	}
}
