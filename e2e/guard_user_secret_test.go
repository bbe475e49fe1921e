//go:build e2e

package e2e

import (
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func TestGuardUserScopedSecret(t *testing.T) {
	g := newGuard(t)
	as := func(user string) func(input string, args ...string) h.Result {
		token := g.Must(t, "token", "create", "--user", user)
		return func(input string, args ...string) h.Result {
			cmd := g.Command(args...)
			cmd.Env, cmd.Stdin = append(cmd.Environ(), "SPACE_API_TOKEN="+token), strings.NewReader(input)
			return h.Start(t, cmd).Wait()
		}
	}
	ada, bob, adasValue := as("ada"), as("bob"), unique("ada")+unique("")
	request := func(by func(string, ...string) h.Result, sandbox string) h.Result {
		return by("", "exec", sandbox, "--", "sh", "-c", withKey+g.vault.URL())
	}
	lastSent := func() string {
		requests := g.vault.Requests()
		return strings.TrimPrefix(requests[len(requests)-1].Get("Authorization"), "Bearer ")
	}

	shared := ada("", "create", "--name", "shared", "--net", "none", "--secret", secretName).OK()
	request(bob, shared).OK()
	set := ada(adasValue, "secret", "set", secretName, "--scope", "user", "--host", g.vault.Name)
	h.Contains(t, set.Stderr, "Sandbox shared does not get it")
	request(bob, shared).OK()
	h.Equal(t, "the value sent for the shared sandbox", lastSent(), secretValue)
	h.Contains(t, ada("", "secret", "audit", "--sandbox", shared).OK(), "USER", "ada,bob")

	private := ada("", "create", "--net", "none", "--secret", secretName).OK()
	before := len(g.vault.Requests())
	request(bob, private).Fails(125, "only user ada")
	bob("", "forward", private, "0:80").Fails(1, "only user ada")
	bob("", "fork", private).Fails(1, "only user ada")
	h.Equal(t, "the requests that bob caused", len(g.vault.Requests())-before, 0)
	request(ada, private).OK()
	h.Equal(t, "the value sent for ada's own sandbox", lastSent(), adasValue)
}
