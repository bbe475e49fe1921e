//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// startS3 runs SeaweedFS on loopback, with one pair of keys, and returns the port of its S3 API.
func startS3(t *testing.T, keyID, key string) string {
	program := os.Getenv("SPACE_E2E_WEED")
	if program == "" {
		t.Skip("needs an S3 server: run `make test-templates`")
	}
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "a", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, keyID, key)
	h.Check(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args, port := []string{"server", "-dir", dir, "-ip", "127.0.0.1", "-master.telemetry=false", "-s3", "-s3.config", dir + "/s3.json"}, ""
	for _, flag := range strings.Fields("master.port volume.port filer.port master.port.grpc volume.port.grpc filer.port.grpc s3.port.grpc s3.port.iceberg s3.port") {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		h.Check(t, err)
		port = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
		h.Check(t, listener.Close())
		args = append(args, "-"+flag, port)
	}
	h.Start(t, exec.Command(program, args...))
	h.Eventually(t, "S3 listens", func() bool { return h.Run(t, "curl", "-s", "http://127.0.0.1:"+port).Code == 0 })
	return port
}

func TestProjectsSignForS3WithoutTheKey(t *testing.T) {
	needsMirrors(t)
	h.Direct(t)
	key := unique("key/") + unique("")
	endpoint := engine.HostName + ":" + startS3(t, "AKID", key)
	space.Pipe(t, key, "secret", "set", "AWS_SECRET_ACCESS_KEY", "--host", endpoint).OK()
	box := space.Create(t, "--net", "packages", "--secret", "AWS_SECRET_ACCESS_KEY",
		"-e", "AWS_ACCESS_KEY_ID=AKID", "-e", "AWS_ENDPOINT_URL=http://"+endpoint)
	const signed = curl + `-o /dev/null --aws-sigv4 aws:amz:us-east-1:s3 -X PUT $AWS_ENDPOINT_URL/bucket --user AKID:`
	h.Equal(t, "curl with another key", box.Sh(signed+"my-own"), "[403]")
	h.Equal(t, "curl with the placeholder", box.Sh(signed+"$AWS_SECRET_ACCESS_KEY"), "[200]")
	slowly(t, "exec", box.ID, "--", "pip", "install", "--no-compile", "boto3")
	h.Equal(t, "boto3", box.Sh(`python - <<'END'
import boto3, io, os
s3, name, data = boto3.client("s3"), "a b/ü+&.bin", os.urandom(20 << 20)
s3.upload_fileobj(io.BytesIO(data), "bucket", name, {"Metadata": {"k": "v"}})
back = io.BytesIO()
s3.download_fileobj("bucket", name, back)
print(back.getvalue() == data, s3.list_objects_v2(Bucket="bucket", Prefix="a b/")["Contents"][0]["Key"])
END`), "True a b/ü+&.bin")
}
