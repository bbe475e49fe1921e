//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kind "sigs.k8s.io/kind/pkg/cluster"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// bareCluster is a cluster that space did not make.
type bareCluster struct{ name, kubeconfig string }

func newBareCluster(t *testing.T) bareCluster {
	t.Helper()
	if os.Getenv("KINDRIG_REGISTRY") == "" {
		t.Skip("needs the Kind rig with its registry and S3 server: run `make test-cluster`")
	}
	c := bareCluster{name: unique("bare"), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	provider := kind.NewProvider(kind.ProviderWithDocker())
	t.Cleanup(func() { h.Check(t, provider.Delete(c.name, c.kubeconfig)) })
	h.Check(t, provider.Create(c.name, kind.CreateWithNodeImage(os.Getenv("KINDRIG_NODE_IMAGE")), kind.CreateWithKubeconfigPath(c.kubeconfig)))
	t.Setenv("KUBECONFIG", c.kubeconfig)
	t.Setenv("SPACE_S3_ACCESS_KEY_ID", os.Getenv("KINDRIG_S3_ACCESS_KEY"))
	t.Setenv("SPACE_S3_SECRET_ACCESS_KEY", os.Getenv("KINDRIG_S3_SECRET_KEY"))
	return c
}

func (c bareCluster) kubectl(t *testing.T, input string, args ...string) h.Result {
	t.Helper()
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin = strings.NewReader(input)
	return h.Start(t, cmd).Wait()
}

func (c bareCluster) onNode(t *testing.T, script string) string {
	t.Helper()
	return h.Start(t, exec.Command("docker", "exec", c.name+"-control-plane", "sh", "-ec", script)).Wait().OK()
}

func (c bareCluster) upArgs(namespace, registry string) []string {
	return []string{
		"up", "--context", "kind-" + c.name, "--namespace", namespace, "--registry", registry + "/team/space", "--vmm", "qemu",
		"--s3-bucket", "s3://" + os.Getenv("KINDRIG_S3_BUCKET") + "/" + namespace, "--s3-endpoint", os.Getenv("KINDRIG_S3_ENDPOINT"),
	}
}

// The rig has no volume provisioner. A local volume, like a cloud volume, is initially owned by root.
const databaseVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {
  capacity: {storage: 8Gi}, accessModes: [ReadWriteOnce], local: {path: /var/%[1]s},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}`

func (c bareCluster) addDatabaseVolume(t *testing.T) {
	name := unique("database")
	c.onNode(t, "mkdir /var/"+name)
	c.kubectl(t, fmt.Sprintf(databaseVolume, name), "apply", "-f", "-").OK()
}

func TestContext(t *testing.T) {
	c := newBareCluster(t)
	t.Run("manifests", c.testManifests)
	t.Run("own database", c.testLifecycle)
	t.Run("outside database", c.testOutsideDatabase)
	t.Run("S3 outage", c.testS3Outage)
	t.Run("upgrade", c.testUpgrade)
}

// testManifests has the API server validate each overlay, and check its pods against the restricted Pod Security
// Standard.
func (c bareCluster) testManifests(t *testing.T) {
	cli := suite.OwnEngine(t, "printer")
	t.Setenv("SPACE_DATABASE_URL", "postgres://space:secret@rds.example/space")
	c.kubectl(t, "", "create", "namespace", "dry").OK()
	c.kubectl(t, "", "label", "namespace", "dry", "pod-security.kubernetes.io/warn=restricted").OK()
	eks := []string{"--new-secrets", "--s3-bucket", "s3://templates", "--s3-role", "arn:aws:iam::000000000000:role/space",
		"--api-url", "https://api.example", "--data-plane-url", "https://data.example"}
	for overlay, flags := range map[string][]string{"eks": eks, "generic": nil, "kind": nil} {
		manifests := cli.Must(t, append([]string{"manifests", "--namespace", "dry", "--overlay", overlay}, flags...)...)
		result := c.kubectl(t, manifests, "apply", "--server-side", "--dry-run=server", "--validate=strict", "-f", "-")
		h.Contains(t, result.OK(), "daemonset.apps/space-worker", "networkpolicy.networking.k8s.io/space-default-deny")
		h.Equal(t, overlay+" has an ingress", strings.Contains(result.Stdout, "ingress.networking.k8s.io/space"), overlay == "eks")
		// In Kind, the API and the database mount a folder of the home. They meet the rest of the restricted standard.
		onlyFolders := strings.Count(result.Stderr, `"restricted:latest": restricted volume types`)
		h.Equal(t, overlay+": workloads with only a host folder", onlyFolders, map[string]int{"kind": 2}[overlay])
		h.Equal(t, overlay+": workloads that are not restricted", strings.Count(result.Stderr, "would violate PodSecurity")-onlyFolders, 1)
		h.Contains(t, result.Stderr, `container "worker"`)
	}
}

func (c bareCluster) testLifecycle(t *testing.T) {
	c.addDatabaseVolume(t)
	kubeconfig, err := os.ReadFile(c.kubeconfig)
	h.Check(t, err)
	own, registry := suite.OwnEngine(t, "own"), os.Getenv("KINDRIG_REGISTRY")

	// The nodes cannot pull from this host's loopback.
	forwarder := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry}))
	defer forwarder.Close()
	own.Run(t, c.upArgs("agents", forwarder.Listener.Addr().String())...).Fails(1, "is stuck", "Pull", "Pod: agents/space-")
	secrets := func() string {
		return c.kubectl(t, "", "-n", "agents", "get", "secret", "space-admin", "space-worker-tls", "-o", "jsonpath={..data}").OK()
	}
	first := secrets()

	own.Must(t, "up", "--registry", registry+"/team/space")
	h.Contains(t, own.Must(t, "status"), "kubernetes", "postgres", "dataplane")
	h.Contains(t, own.Must(t, "logs", "--engine"), "[api-", "[postgres-0] ", "[worker@"+c.name)
	box := own.Create(t)
	box.Sh("echo kept > file")
	box.Count(1, 1)
	checkOwnTLS(t, own, "agents", box)
	own.Must(t, "volume", "create", "data", "--size", "64MiB")
	own.Must(t, "run", "--volume", "data:/data", "--", "sh", "-c", "echo stored > /data/file")

	logs := h.Start(t, own.Command("logs", "--engine", "-f"))
	logs.Expect("[controller-")
	c.kubectl(t, "", "-n", "agents", "delete", "pod", "-l", "app.kubernetes.io/name=space-controller").OK()
	reborn := c.kubectl(t, "", "-n", "agents", "get", "pod", "-l", "app.kubernetes.io/name=space-controller", "-o", "name").OK()
	logs.Expect("[" + strings.TrimPrefix(reborn, "pod/space-") + "]")
	logs.Signal(syscall.SIGINT)
	logs.Wait()

	own.Run(t, "up", "--namespace", "other").Fails(1, "space down --purge")
	own.Run(t, "up", "--database-url", "postgres://space@elsewhere/space").Fails(1, "its own PostgreSQL")
	own.Must(t, "down")
	h.Equal(t, "pods after down", c.kubectl(t, "", "-n", "agents", "get", "pods", "-o", "name").OK(), "")
	// The node may be replaced meanwhile.
	c.onNode(t, "rm -r /var/lib/space/worker-agents")
	checkEncrypted(t, "agents/", nil, box.ID, "rootfs", "bases", "captures", "volumes")
	replacements := own.Must(t, "manifests", "--namespace", "agents", "--new-secrets", "--s3-bucket", "s3://other", "--s3-endpoint", "http://s3.test")
	refused := c.kubectl(t, replacements, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-")
	h.Contains(t, refused.Stderr, "space-vault", "immutable")

	// Another home needs only the address, and takes the cluster's secrets and settings.
	second := suite.OwnEngine(t, "second")
	second.Must(t, "up", "--context", "kind-"+c.name, "--namespace", "agents", "--registry", registry+"/team/space")
	h.Equal(t, "the state", h.Decode[engine.Sandbox](t, second.Must(t, "inspect", box.ID)).State, engine.StateRunning)
	h.Equal(t, "the volume", second.Must(t, "run", "--volume", "data:/data", "--", "cat", "/data/file"), "stored")
	h.Equal(t, "the file", second.Must(t, "exec", box.ID, "--", "cat", "file"), "kept")
	h.Equal(t, "the counter", second.Must(t, "exec", box.ID, "--", "sh", "-ec", h.CountScript(1)), "2")
	h.Equal(t, "the secrets are the first ones", secrets() == first, true)

	vaultKey := func() string {
		return c.kubectl(t, "", "-n", "agents", "get", "secret", "space-vault", "-o", "jsonpath={.data}").OK()
	}
	if before := vaultKey(); !testing.Short() {
		second.Pipe(t, secretValue, "secret", "set", secretName, "--host", "api.example.com").OK()
		second.Must(t, "suspend", box.ID)
		second.Must(t, "up", "--rotate-vault-key")
		h.Equal(t, "the key is the same", vaultKey() == before, false)
		h.Equal(t, "the counter under a new key", second.Must(t, "exec", box.ID, "--", "sh", "-ec", h.CountScript(1)), "3")
		second.Must(t, "run", "--secret", secretName, "--", "true")
	}

	second.Must(t, "down")
	second.Must(t, "down", "--purge", "--yes")
	h.Eventually(t, "the purged objects are gone", func() bool {
		return c.kubectl(t, "", "-n", "agents", "get", "all,secrets,pvc,networkpolicies", "-o", "name").OK() == ""
	})
	h.Equal(t, "the worker's data", c.onNode(t, "find /var/lib/space -type f -size +0; grep /var/lib/space /proc/mounts || true"), "")
	after, err := os.ReadFile(c.kubeconfig)
	h.Check(t, err)
	h.Equal(t, "the kubeconfig is unchanged", bytes.Equal(after, kubeconfig), true)
}

// outsideDatabase is a PostgreSQL with a password, run from the engine's image.
const outsideDatabase = `{apiVersion: v1, kind: Pod, metadata: {name: database}, spec: {
  hostNetwork: true, securityContext: {runAsUser: 10002}, containers: [{name: database, image: %q, command: [sh, -ec,
    "cd /tmp; echo 'p@ss$word' >pw; initdb -D data --pwfile pw -A scram-sha-256 --no-sync;
     echo host all all all scram-sha-256 >>data/pg_hba.conf; exec postgres -D data -h '*' -k /tmp -p 6543"]}]}}`

func (c bareCluster) testOutsideDatabase(t *testing.T) {
	h.Long(t)
	own := suite.OwnEngine(t, "outside")
	node := c.kubectl(t, "", "get", "nodes", "-o", "jsonpath={.items[0].status.addresses[0].address}").OK()
	t.Setenv("SPACE_DATABASE_URL", "postgres://postgres:p%40ss$word@"+node+":6543/postgres")
	up := h.Start(t, own.Command(c.upArgs("outside", os.Getenv("KINDRIG_REGISTRY"))...))
	var image string
	h.Eventually(t, "the API is deployed", func() bool {
		image = c.kubectl(t, "", "-n", "outside", "get", "deployment", "space-api", "-o", "jsonpath={..image}").Stdout
		return image != ""
	})
	c.kubectl(t, fmt.Sprintf(outsideDatabase, image), "apply", "-f", "-").OK()
	up.Wait().OK()
	h.Equal(t, "output", own.Must(t, "run", "--", "echo", "hello"), "hello")
	h.Equal(t, "a database of its own", c.kubectl(t, "", "-n", "outside", "get", "statefulsets", "-o", "name").OK(), "")
}
