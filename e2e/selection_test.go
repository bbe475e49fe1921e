//go:build e2e

package e2e

import (
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestACommandActsOnlyOnWhatItNames(t *testing.T) {
	quick(t)
	user := holder(t, space, space.Must(t, "token", "create", "--org", unique("acme")))
	important := user("create", "--name", "important").OK()
	t.Cleanup(func() { user("rm", important).OK() })
	start := strings.TrimPrefix(important, engine.SandboxIDPrefix)[:2]
	user("create", "--name", start).OK()
	user("rm", "-f", start).Is(0, start+"\n", "")
	user("rm", "-f", start).Is(0, "", "")
	user("rm", "-f", "").Fails(2, "empty")
	user("rm", "-f", "--label", "").Fails(2, "label")
	user("rm", "-f", "-l", ",").Fails(2, "label")
	h.Equal(t, "what is left", user("ls", "-q").OK(), important)

	short := engine.ShortID(important)
	for _, ref := range []string{short, strings.TrimPrefix(short, engine.SandboxIDPrefix)} {
		user("exec", ref, "--", "hostname").Is(0, "important\n", "")
	}
}
