package image

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/space/engine"
)

func TestBearerLoginGoesOnlyWhereItShould(t *testing.T) {
	a := tarOf(t, "a")
	image := imageOf(t, "amd64", a)
	registry, puller := newMock(t, image)
	registry.before = func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		switch {
		case r.URL.Host == "storage.test":
			if r.Header.Get("Authorization") != "" {
				t.Error("the login followed a redirect")
			}
			return false
		case r.URL.Host == "auth.test" && (user+":"+password == "me:secret" || r.FormValue("refresh_token") == "identity"):
			must(io.WriteString(w, `{"token": "granted"}`))
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://auth.test/token",service="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == layerPath(image, 0):
			http.Redirect(w, r, "https://storage.test"+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	}
	_, err := pullAll(t, puller, mockImage, true)
	expectError(t, err, engine.CodeForbidden, "`docker login registry.test`")
	for _, login := range []engine.RegistryCredential{{Username: "me", Password: "secret"}, {IdentityToken: "identity"}, {RegistryToken: "granted"}} {
		login.Registry = "registry.test"
		puller.Dir, puller.Credentials = t.TempDir(), []engine.RegistryCredential{login}
		expectPull(t, puller, mockImage, true, a)
	}
}

func TestOnlyLoopbackRegistriesGetPlainHTTPOrLoopback(t *testing.T) {
	registry, puller := newMock(t, imageOf(t, "amd64"))
	registry.before = func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.URL.Scheme != "https" || r.URL.Hostname() == "localhost":
			t.Errorf("it asked for %s", r.URL)
		case r.URL.Host == "10.1.2.3":
			w.WriteHeader(http.StatusBadRequest)
		default:
			http.Redirect(w, r, "https://localhost/", http.StatusFound)
		}
		return true
	}
	_, err := puller.Resolve(t.Context(), "10.1.2.3/app", true)
	expectError(t, err, engine.CodeFailedPrecondition, "400")
	_, err = puller.Resolve(t.Context(), mockImage, true)
	expectError(t, err, engine.CodeForbidden, "loopback")
}

// The clock is synctest's, so the pauses cost nothing. Those of Retry-After are exact, and jitter shortens the others by
// up to a quarter.
func TestRetriesAreBoundedAndHonourRetryAfter(t *testing.T) {
	for _, c := range []struct {
		status, refusals int
		after            string
		askedAt          []int
		code             engine.Code
		says             string
	}{
		{429, 2, "7", []int{0, 7, 14}, "", ""},
		{429, 1, "Sat, 01 Jan 2000 00:00:09 GMT", []int{0, 9}, "", ""},
		{429, 9, "", []int{0, 1, 3, 7}, engine.CodeRateLimited, "(429 Too Many Requests): try again later, or run `docker login registry.test`"},
		{429, 9, "3600", []int{0}, engine.CodeRateLimited, "try again in 1h"},
		{503, 9, "", []int{0, 1, 3, 7}, engine.CodeServiceUnavailable, "503"},
	} {
		synctest.Test(t, func(t *testing.T) {
			registry, puller := newMock(t, imageOf(t, "amd64"))
			began, askedAt := time.Now(), []float64{}
			registry.before = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != mockManifest {
					return false
				}
				if askedAt = append(askedAt, time.Since(began).Seconds()); len(askedAt) > c.refusals {
					return false
				}
				w.Header().Set("Retry-After", c.after)
				w.WriteHeader(c.status)
				return true
			}
			_, err := puller.Resolve(t.Context(), mockImage, true)
			if c.code != "" {
				expectError(t, err, c.code, c.says)
			} else if err != nil {
				t.Error(err)
			}
			onTime := func(got float64, want int) bool {
				return got == float64(want) || c.after == "" && got < float64(want) && got >= 0.75*float64(want)
			}
			if !slices.EqualFunc(askedAt, c.askedAt, onTime) {
				t.Errorf("%+v: it asked at %v", c, askedAt)
			}
		})
	}
}

func TestCutDownloadIsRepeated(t *testing.T) {
	t.Parallel()
	a := tarOf(t, "a")
	image := imageOf(t, "amd64", a)
	registry, puller := newMock(t, image)
	var cut atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := registry.files[r.URL.Path]
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		if r.URL.Path == layerPath(image, 0) && !cut.Swap(true) {
			content = content[:10]
		}
		must(w.Write(content))
	}))
	defer server.Close()
	puller.Transport = server.Client().Transport
	expectPull(t, puller, strings.TrimPrefix(server.URL, "http://")+"/app:1", true, a)
}
