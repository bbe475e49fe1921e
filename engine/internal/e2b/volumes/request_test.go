package volumes

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func optionsOf(query string) (options, error) {
	return readOptions(httptest.NewRequest(http.MethodPut, "/?"+query, http.NoBody), []string{"path", "uid", "gid", "mode", "force"})
}

func TestAPathStartsAtTheRootAndNeverClimbs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"..", ".", "/", "a", "~", "%2e%2e", "é ?"}), 1, 8).Draw(t, "parts")
		got, err := optionsOf("path=" + url.QueryEscape(strings.Join(parts, "/")))
		if err != nil || !strings.HasPrefix(got.path, "/") || slices.Contains(strings.Split(got.path, "/"), "..") {
			t.Fatalf("got %q, %v", got.path, err)
		}
	})
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for query, mention := range map[string]string{
		"":                      "not a path",
		"path=%00":              "not a path",
		"path=%ff":              "not a path",
		"path=%":                "malformed",
		"path=a&depth=2":        `"depth"`,
		"path=a&uid=-1":         "uid=",
		"path=a&gid=4294967295": "not a uid or gid",
		"path=a&mode=4096":      "not a file mode",
		"path=a&force=maybe":    "force=",
	} {
		if _, err := optionsOf(query); engine.CodeOf(err) != engine.CodeInvalidRequest || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: got %v, want a refusal with %s", query, err, mention)
		}
	}
}

func TestZeroIsAnOwnerAndAMode(t *testing.T) {
	got, err := optionsOf("path=a&uid=0&mode=0&force=True&unknown=")
	if err != nil || got.change.UID == nil || got.change.Mode == nil || got.change.GID != nil || !got.force {
		t.Fatalf("got %+v, %v", got, err)
	}
}
