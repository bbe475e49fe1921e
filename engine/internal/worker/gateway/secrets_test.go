package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

var masked = strings.Repeat("*", len(secretValue))

func rateLimited() (string, error) { return "", engine.Errorf(engine.CodeRateLimited, "too many uses") }

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func TestTheHeaderCarriesTheRealValue(t *testing.T) {
	for sent, want := range map[string]string{
		"": "Bearer " + secretValue, "token " + placeholder: "token " + secretValue, basic("git:" + placeholder): basic("git:" + secretValue),
	} {
		r := newRig(t, "secret a.test")
		r.serve(0, func(w http.ResponseWriter, request *http.Request) { say(w, request.Header.Get("Authorization")) })
		seen := r.expect(r.client(1), get("https://a.test/x", "Authorization", sent), http.StatusOK, masked)
		r.expectOnly(&r.served, "a.test/x "+want)
		if uses := r.uses.all(); strings.Contains(seen, want) || len(uses) != 1 || uses[0].Path != "/x" {
			t.Errorf("the guest saw %q, and the vault %v", seen, uses)
		}
	}
}

func TestABodyKeepsItsPlaceholder(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		say(w, request.URL.RawQuery+string(must(io.ReadAll(request.Body))))
	})
	r.expect(r.client(1), request(http.MethodPost, "https://a.test/?"+placeholder, strings.NewReader(placeholder)), http.StatusOK, placeholder+placeholder)
}

func TestRotationAndRateLimitsActOnAnOpenConnection(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.serve(0, hello)
	r.vault = func() (string, error) {
		if uses := len(r.uses.all()); uses < 3 {
			return fmt.Sprint("value-", uses), nil
		}
		return rateLimited()
	}
	client := r.client(2)
	r.expect(client, get("https://a.test"), http.StatusOK, "hello")
	r.expect(client, get("https://a.test"), http.StatusOK, "hello")
	if seen := r.expect(client, get("https://a.test"), http.StatusTooManyRequests, "too many uses"); !strings.Contains(seen, "Retry-After") {
		t.Error(seen)
	}
	r.expectOnly(&r.served, "a.test/ Bearer value-1", "a.test/ Bearer value-2")
}

func TestASecretGoesOnlyToItsVerifiedHost(t *testing.T) {
	r := newRig(t, "secret a.test", "b.test")
	r.serve(0, hello)
	r.expect(r.client(1), get("http://a.test", "Authorization", placeholder), http.StatusOK, "hello")
	r.expect(r.client(1), get("https://b.test", "Authorization", placeholder), http.StatusOK, "hello")
	if uses := r.uses.all(); len(uses) != 2 || !strings.Contains(uses[0].Refusal, "not TLS") || !strings.Contains(uses[1].Refusal, "not bound") {
		t.Error(uses)
	}
	r.egress.CABundle = ""
	check(r.gateway.Configure(r.egress))
	r.expect(r.client(1), get("https://a.test", "Authorization", placeholder), http.StatusBadGateway, "certificate")
	r.expectOnly(&r.served, "a.test/ "+placeholder, "b.test/ "+placeholder)
}

func TestEchoesAreScrubbed(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		r := newRig(t, "secret a.test")
		r.serve(version, func(w http.ResponseWriter, request *http.Request) {
			value := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
			w.Header().Set("Echo", value)
			switch request.URL.Path {
			case "/split":
				w.Header().Set("Trailer", "Late")
				for _, character := range value {
					say(w, string(character))
				}
				w.Header().Set("Late", value)
			case "/escaped":
				say(w, url.QueryEscape(value)+" "+strings.ReplaceAll(value, "/", `\/`))
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				packer := gzip.NewWriter(w)
				fmt.Fprint(packer, value)
				packer.Close()
			case "/unchanged":
				w.Header().Set("Content-Encoding", "gzip")
				w.WriteHeader(http.StatusNotModified)
			case "/brotli":
				w.Header().Set("Content-Encoding", "br")
				say(w, value)
			}
		})
		for path, status := range map[string]int{"/split": 200, "/escaped": 200, "/gzip": 200, "/unchanged": 304, "/brotli": 502} {
			part := map[int]string{200: masked[shortestHeld:], 502: "cannot be searched"}[status]
			if seen := r.expect(r.client(version), get("https://a.test"+path), status, part); strings.Contains(seen, "0123456789") {
				t.Errorf("%s: the guest saw %q", path, seen)
			}
		}
	})
}

func TestScrubbingDoesNotDependOnHowAStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[ab/]{4,12}`).Draw(t, "value")
		hidden := needles(nil).with(value, "")
		piece := rapid.OneOf(rapid.Just(value), rapid.Just(value[:len(value)-1]), rapid.Just(url.QueryEscape(value)), rapid.StringMatching(`[ab/x]{0,5}`))
		text := strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), "")
		var writes []io.Reader
		for rest := text; rest != ""; {
			size := rapid.IntRange(1, len(rest)).Draw(t, "size")
			writes, rest = append(writes, strings.NewReader(rest[:size])), rest[size:]
		}
		var got bytes.Buffer
		body := &scrubbedBody{source: io.MultiReader(writes...), needles: hidden, atEnd: func() {}}
		must(io.CopyBuffer(struct{ io.Writer }{&got}, body, make([]byte, rapid.IntRange(1, 64).Draw(t, "buffer"))))

		// Each byte is masked if it lies in a secret, though the first few of one may have left already.
		may, has := make([]bool, len(text)), make([]bool, len(text))
		for _, needle := range hidden {
			for start := range text {
				for i := 0; i < len(needle) && strings.HasPrefix(text[start:], string(needle)); i++ {
					may[start+i], has[start+i] = true, has[start+i] || i >= shortestHeld-1
				}
			}
		}
		if got.Len() != len(text) {
			t.Fatalf("%q became %q", text, &got)
		}
		for i, character := range got.Bytes() {
			if ok := character == '*' && may[i] || character == text[i] && !has[i]; !ok {
				t.Fatalf("%q became %q", text, &got)
			}
		}
	})
}
