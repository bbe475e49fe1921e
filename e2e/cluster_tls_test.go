//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// afterEnv runs a script in a shell that has run `eval "$(space env)"`.
func afterEnv(t *testing.T, own *h.Engine, script string, args ...string) h.Result {
	t.Helper()
	own.KeepE2BOnBase(t)
	cli := own.Command()
	shell := exec.Command("sh", append([]string{"-ec", `eval "$(space env)"; ` + script, "sh"}, args...)...)
	shell.Env = append(cli.Env, "PATH="+filepath.Dir(cli.Path)+":"+os.Getenv("PATH"))
	return h.Start(t, shell).Wait()
}

const (
	e2bInPython = `from e2b import Sandbox
box = Sandbox.create(timeout=600); box.files.write("f", "python"); print(box.commands.run("cat f").stdout); box.kill()`
	e2bInNode = `import { Sandbox } from "e2b"
const box = await Sandbox.create(); await box.files.write("f", "node"); console.log((await box.commands.run("cat f")).stdout); await box.kill()`
)

// checkOwnTLS checks that an engine on NodePorts serves only TLS, and that each kind of client trusts it.
func checkOwnTLS(t *testing.T, own *h.Engine, namespace string, box h.Sandbox) {
	t.Helper()
	env := h.Decode[map[string]string](t, own.Must(t, "env", "--json"))
	for _, name := range []string{"SPACE_API_URL", "SPACE_DATA_PLANE_URL", "E2B_API_URL"} {
		address, secure := strings.CutPrefix(env[name], "https://")
		h.Equal(t, name+" is https", secure, true)
		afterEnv(t, own, `curl -fsS --noproxy '*' "https://$1/healthz"`, address).OK()
		const httpError, unknownCA = 22, 60
		h.Equal(t, "curl in plain HTTP", h.Run(t, "curl", "-fsS", "--noproxy", "*", "http://"+address+"/healthz").Code, httpError)
		h.Equal(t, "curl without the CA", h.Run(t, "curl", "-fsS", "--noproxy", "*", env[name]+"/healthz").Code, unknownCA)
	}
	afterEnv(t, own, `curl -fsS --noproxy '*' "$E2B_API_URL/ca.pem" | cmp - "$SPACE_CA_FILE"`).OK()
	afterEnv(t, own, `kubectl get --raw "/api/v1/namespaces/$1/services/https:space-api:e2b/proxy/ca.pem" | cmp - "$SPACE_CA_FILE"`, namespace).OK()

	h.Equal(t, "a WebSocket's echo", own.Pipe(t, "typed", "exec", "-i", box.ID, "--", "cat").OK(), "typed")
	h.Contains(t, afterEnv(t, own, `unset SSL_CERT_FILE; SPACE_HOME=$1 space ls -q`, t.TempDir()).OK(), box.ID)
	ctx, sdk := own.SDK(t)
	_, err := sdk.Sandbox(ctx, engine.SandboxID(box.ID))
	h.Check(t, err)
	if _, err := exec.LookPath("ssh"); err == nil {
		ssh := openSSH{t.TempDir()}
		h.Check(t, os.WriteFile(ssh.path("config"), []byte(own.Must(t, "ssh-config")+"\n"), 0o600))
		h.Equal(t, "ssh's output", ssh.run(t, "ssh", box.ID+".space", "echo secure").OK(), "secure")
	}
	if sdks := os.Getenv("SPACE_E2E_SDKS"); sdks != "" {
		for _, sdk := range []string{"old", "new"} {
			h.Equal(t, "E2B's Python SDK", afterEnv(t, own, `"$1" -c "$2"`, filepath.Join(sdks, sdk, "bin/python"), e2bInPython).OK(), "python")
		}
		node := afterEnv(t, own, `cd "$1/js"; ../runtime/bin/node --input-type=module -e "$2"`, sdks, e2bInNode)
		h.Equal(t, "E2B's JavaScript SDK", node.OK(), "node")
	}
}

// checkEncrypted checks that the bucket has objects of each kind under a prefix. Apart from the old objects, none may
// be readable as zstd or JSON, or have an id in its name.
func checkEncrypted(t *testing.T, prefix string, old []string, id string, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		keys := slices.DeleteFunc(bucketKeys(t, prefix+kind+"/"), func(key string) bool { return slices.Contains(old, key) })
		h.Equal(t, "the bucket has new "+kind, len(keys) > 0, true)
		for _, key := range keys {
			object, err := bucketClient(t).GetObject(t.Context(), os.Getenv("KINDRIG_S3_BUCKET"), key, minio.GetObjectOptions{})
			h.Check(t, err)
			start, err := io.ReadAll(io.LimitReader(object, 4096))
			h.Check(t, err)
			h.Check(t, object.Close())
			if strings.Contains(key, id) || bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")) || bytes.Contains(start, []byte("format_version")) {
				t.Errorf("%s is readable: %.40q", key, start)
			}
		}
	}
}

// testUpgrade starts from a build that may have served plain HTTP and stored plaintext.
func (c bareCluster) testUpgrade(t *testing.T) {
	earlier := os.Getenv("SPACE_E2E_EARLIER_BIN")
	if earlier == "" {
		t.Skip("needs SPACE_E2E_EARLIER_BIN, the folder of an earlier commit's programs")
	}
	c.addDatabaseVolume(t)
	own := suite.OwnEngine(t, "upgraded")
	old := own.WithPrograms(earlier)
	old.Must(t, c.upArgs("upgraded", os.Getenv("KINDRIG_REGISTRY"))...)
	old.Must(t, "volume", "create", "data", "--size", "64MiB")
	// The earlier build cannot reach the upgraded engine to delete these, so it must not be the one that tracks them.
	create := func(script string, flags ...string) string {
		id := old.Must(t, append([]string{"create"}, flags...)...)
		old.Must(t, "exec", id, "--", "sh", "-ec", script)
		return id
	}
	work := "echo kept > file; " + h.CountScript(1)
	running, suspended, holder := create(work), create(work), create("echo stored > /data/file", "--volume", "data:/data")
	snapshot := old.Must(t, "snapshot", "create", suspended)
	old.Must(t, "suspend", suspended, holder)
	plaintext := bucketKeys(t, "upgraded/")

	own.Must(t, "up")
	checkOwnTLS(t, own, "upgraded", own.Adopt(t, running))
	// With the node's disk gone, everything must come from the bucket.
	own.Must(t, "down")
	c.onNode(t, "rm -r /var/lib/space/worker-upgraded")
	own.Must(t, "up")
	own.Must(t, "rm", holder)
	own.Run(t, "run", "--volume", "data:/data", "--", "cat", "/data/file").Is(0, "stored\n", "")
	for _, box := range []h.Sandbox{own.Adopt(t, running), own.Adopt(t, suspended), own.Create(t, "--from-snapshot", snapshot)} {
		carriesOn(t, box)
	}
	own.Must(t, "suspend", suspended)
	checkEncrypted(t, "upgraded/", plaintext, suspended, "bases", "captures")
}
