package gateway

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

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

func TestTheClientsOwnCredentialIsKept(t *testing.T) {
	for _, c := range []struct{ sent, want []string }{
		{nil, []string{"Bearer " + secretValue}},
		{[]string{"Bearer my-own"}, []string{"Bearer my-own"}},
		{[]string{basic("me:mine")}, []string{basic("me:mine")}},
		{[]string{"", "Bearer my-own"}, []string{"", "Bearer my-own"}},
		{[]string{"Bearer my-own", "token " + placeholder}, []string{"Bearer my-own", "token " + secretValue}},
	} {
		r, got := newRig(t, "secret a.test"), make(chan []string, 1)
		r.serve(0, func(w http.ResponseWriter, request *http.Request) {
			got <- request.Header.Values("Authorization")
			say(w, "an earlier request had "+secretValue)
		})
		request := get("https://a.test")
		request.Header["Authorization"] = c.sent
		r.expect(r.client(1), request, http.StatusOK, "had "+masked)
		if got, uses := <-got, r.uses.all(); !slices.Equal(got, c.want) || len(uses) != 1 || uses[0].MaskOnly != slices.Equal(c.sent, c.want) {
			t.Errorf("for %q the server got %q, and the vault %+v", c.sent, got, uses)
		}
	}
}

func TestTheClientsOwnCredentialWorksAfterTheSecretIsRemoved(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.serve(0, hello)
	r.vault = func() (string, error) { return "", engine.Errorf(engine.CodeNotFound, "no such secret") }
	r.expect(r.client(1), get("https://a.test", "Authorization", "Bearer my-own"), http.StatusOK, "hello")
}

func TestAShortPasswordIsMaskedInItsBasicLogin(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.vault = func() (string, error) { return "pw1", nil }
	r.serve(0, func(w http.ResponseWriter, request *http.Request) { say(w, request.Header.Get("Authorization")) })
	r.expect(r.client(1), get("https://a.test", "Authorization", basic("me:"+placeholder)), http.StatusOK, "Basic ********")
}

func TestALoginThatIsStoredInBase64IsMaskedWhenDecoded(t *testing.T) {
	const password = "B4kWc8HyN3dFj6PsG1aUe5"
	r := newRig(t, "secret a.test")
	r.vault = func() (string, error) { return strings.TrimPrefix(basic("me:"+password), "Basic "), nil }
	r.serve(0, func(w http.ResponseWriter, _ *http.Request) { say(w, "password "+password) })
	r.expect(r.client(1), get("https://a.test"), http.StatusOK, "password "+strings.Repeat("*", len(password)))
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
	r.expect(r.client(1), get("http://a.test", "Authorization", placeholder), http.StatusForbidden, "plain HTTP")
	r.expect(r.client(1), get("https://b.test", "Authorization", placeholder), http.StatusOK, "hello")
	if uses := r.uses.all(); len(uses) != 2 || !strings.Contains(uses[0].Refusal, "not TLS") || !strings.Contains(uses[1].Refusal, "not bound") {
		t.Error(uses)
	}
	r.egress.CABundle = ""
	check(r.gateway.Configure(r.egress))
	r.expect(r.client(1), get("https://a.test", "Authorization", placeholder), http.StatusBadGateway, "certificate")
	r.expectOnly(&r.served, "b.test/ "+placeholder)
}
