//go:build e2e

package e2e

import (
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// build checks that RUN and ADD resolve names through the host's private resolver, under the build's policy and with a
// secret.
func (g *guard) build(t *testing.T) {
	allowed, refused, name := g.net.Site("fetched"), g.net.Site("withheld"), unique("guarded")
	flags := []string{"template", "build", "-", "-t", name, "--allow", allowed.Name, "--secret", secretName}
	build := func(steps ...string) h.Result {
		return g.Pipe(t, "FROM base\nUSER root\n"+strings.Join(steps, "\n"), flags...)
	}
	build("RUN curl -fsS "+allowed.URL()+" >/by-run", "ADD --chmod=644 "+allowed.URL()+"/page /by-add",
		"RUN "+withKey+g.vault.URL()+g.echo()+" >/echoed", "RUN "+curl+refused.URL()+" >/refused").OK()
	requests := g.vault.Requests()
	h.Equal(t, "the header that the site got", requests[len(requests)-1].Get("Authorization"), "Bearer "+secretValue)

	kept := g.Must(t, "run", name, "--", "cat", "/by-run", "/by-add", "/echoed", "/refused")
	h.Equal(t, "the pages that were fetched", strings.Count(kept, allowed.Greeting()), 2)
	h.Contains(t, kept, "body: Bearer", "[403]")
	h.Equal(t, "the secret is in the template", strings.Contains(kept, secretValue), false)

	build("ADD "+refused.URL()+"/page /page").Fails(1, "line 3", refused.Name)
	g.untouched(t, refused)

	// The step succeeds with the refusal's page, which the cache must not keep once the host is allowed.
	fetch := "RUN " + curl + refused.URL() + " >/page"
	build(fetch).OK()
	flags = append(flags, "--allow", refused.Name)
	build(fetch).OK()
	h.Contains(t, g.Must(t, "run", name, "--", "cat", "/page"), refused.Greeting())
}
