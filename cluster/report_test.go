package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

func TestABugReportHasTheLogAndNoCredential(t *testing.T) {
	h := newHome(t)
	if report := h.BugReport(t.Context(), Report{}); !strings.Contains(report, "MemTotal") || !strings.Contains(report, "Not available") {
		t.Errorf("with no home:\n%s", report)
	}
	const log = "the token is SECRET1\n" + `level=WARN error="proxy http://ada:SECRET2@x@proxy.test:3128 refused \"Bearer SECRET3\""` +
		"\nGET https://bucket.test/object?X-Amz-Signature=SECRET4 failed\nthe console said \x1b[2Jlast words\n"
	record := home.Record{Mode: engine.ModeDirect, Token: "SECRET1", VMM: engine.VMMFirecracker}
	err := errors.Join(os.MkdirAll(filepath.Dir(h.files.EngineLog()), 0o700), h.files.Save(record), os.WriteFile(h.files.EngineLog(), []byte(log), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	report := h.BugReport(t.Context(), Report{Checks: []Check{{Name: "kvm"}}})
	for _, wanted := range []string{"kvm", "firecracker", "proxy.test:3128 refused", "bucket.test/object", "last words"} {
		if !strings.Contains(report, wanted) {
			t.Errorf("the report lacks %q", wanted)
		}
	}
	if strings.Contains(report, "SECRET") || strings.Contains(report, "\x1b") {
		t.Errorf("the report has a credential or an escape sequence:\n%s", report)
	}
}
