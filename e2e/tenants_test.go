//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// holder returns a function that runs commands with the given token instead of the administrator's.
func holder(t *testing.T, of *h.Engine, token string) func(args ...string) h.Result {
	return func(args ...string) h.Result {
		cmd := of.Command(args...)
		cmd.Env = append(cmd.Environ(), "SPACE_API_TOKEN="+token)
		return h.Start(t, cmd).Wait()
	}
}

func TestAnOrganizationHasItsOwnSandboxesAndQuota(t *testing.T) {
	quick(t)
	org, name := unique("acme"), unique("box")
	ada := holder(t, space, space.Must(t, "token", "create", "--org", org, "--user", "ada"))
	ours := space.Create(t, "--name", name)
	h.Contains(t, space.Must(t, "org", "set", org, "--max-sandboxes", "1", "--max-memory", "64g"), "0 of 1", "of 64 GiB")

	theirs := ada("create", "--name", name).OK()
	t.Cleanup(func() { ada("rm", theirs).OK() })
	ada("exec", name, "--", "echo", "hello").Is(0, "hello\n", "")
	h.Equal(t, "its sandboxes", ada("ls", "-q").OK(), theirs)
	h.Equal(t, "the creator", h.Decode[engine.Sandbox](t, ada("inspect", name).OK()).CreatedBy, "ada")
	ada("exec", ours.ID, "--", "true").Fails(125, ours.ID)
	space.Run(t, "rm", theirs).Fails(1, theirs)

	ada("create").Fails(1, "quota is 1", "--max-sandboxes")
	ada("org", "set", org, "--max-sandboxes", "none").Fails(1, "administrator")
	space.Must(t, "org", "set", org, "--max-sandboxes", "none")
	orgs := h.Decode[[]engine.Org](t, ada("org", "ls", "--json").OK())
	h.Equal(t, "the organizations that it sees", len(orgs), 1)
	h.Equal(t, "the quota", orgs[0].Quota, engine.Quota{MaxMemoryMiB: new(64 << 10)})
	h.Contains(t, ada("status").OK(), "running")
}

func TestATokenWorksUntilItIsRevoked(t *testing.T) {
	quick(t)
	secret := space.Must(t, "token", "create", "--org", unique("acme"), "--name", "nightly build", "--expires", "30d")
	user := holder(t, space, secret)
	listed := user("token", "ls").OK()
	h.Contains(t, listed, "nightly build", "from now")
	h.Equal(t, "the secret is listed", strings.Contains(listed, secret), false)
	user("node", "ls").Fails(1, "administrator")
	space.Run(t, "token", "revoke", secret).Fails(1, "space token ls")
	space.Must(t, "token", "revoke", user("token", "ls", "-q").OK())
	user("ls").Fails(1, "revoked")

	space.Run(t, "token", "create", "--org", "").Fails(2, "--org")
	space.Run(t, "token", "create", "--org", "Acme Inc").Fails(2, "lower-case")
	space.Run(t, "org", "set", "default").Fails(2, "--max-sandboxes")
	space.Run(t, "org", "set", unique("absent"), "--max-cpus", "1").Fails(1, "space token create")
}

func TestNodesAreListed(t *testing.T) {
	quick(t)
	worker := space.Create(t).Inspect().Worker
	nodes := h.Decode[[]engine.Node](t, space.Must(t, "node", "ls", "--json"))
	if !slices.ContainsFunc(nodes, func(n engine.Node) bool { return n.ID == worker && n.Ready }) {
		t.Errorf("worker %s is not ready among %+v", worker, nodes)
	}
	h.Contains(t, space.Must(t, "node", "ls"), string(worker), "ready")
}

func TestAUserAndThenTheOrganizationAreRemoved(t *testing.T) {
	quick(t)
	org := unique("acme")
	ada := holder(t, space, space.Must(t, "token", "create", "--org", org, "--user", "ada"))
	bob := holder(t, space, space.Must(t, "token", "create", "--org", org, "--user", "bob"))
	ada("volume", "create", "data", "--size", "64MiB").OK()
	box := ada("create", "--volume", "data:/data").OK()
	ada("snapshot", "create", box).OK()
	bob("user", "rm", "ada", "--org", org).Fails(1, "administrator")

	space.Must(t, "user", "rm", "ada", "--org", org)
	ada("ls").Fails(1, "token")
	h.Equal(t, "the users", space.Must(t, "user", "ls", "--org", org, "-q"), "bob")
	bob("exec", box, "--", "echo", "kept").Is(0, "kept\n", "")
	space.Run(t, "user", "rm", "ada", "--org", org).Fails(1, "ada")

	space.Run(t, "org", "rm", org).Fails(1, "not empty", "--force")
	space.Run(t, "org", "rm", "default", "--force").Fails(1, "cannot be removed")
	space.Must(t, "org", "rm", org, "--force")
	bob("ls").Fails(1, "token")
	h.Equal(t, "it is listed", strings.Contains(space.Must(t, "org", "ls"), org), false)
	namesake := holder(t, space, space.Must(t, "token", "create", "--org", org))
	for _, noun := range []string{"volume", "snapshot"} {
		h.Equal(t, "a namesake's "+noun+"s", namesake(noun, "ls", "-q").OK(), "")
	}
}

func TestATokenOverItsRateIsToldToWait(t *testing.T) {
	quick(t)
	org := unique("acme")
	token, other := space.Must(t, "token", "create", "--org", org), space.Must(t, "token", "create", "--org", org)
	space.Must(t, "org", "set", org, "--max-request-rate", "1")
	api, _ := space.HTTP(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, space.Config(t).APIURL+"/v1/sandboxes", nil)
	h.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	h.Eventually(t, "a request is refused", func() bool {
		reply, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		reply.Body.Close()
		return reply.StatusCode == http.StatusTooManyRequests && reply.Header.Get("Retry-After") == "1"
	})
	api.As(other).Do("GET /v1/sandboxes", "", http.StatusOK)
	holder(t, space, token)("ls", "-q").Is(0, "", "") // the client waits, and tries again
}
