package kubecontext

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestACAFileYieldsOnlyItsCertificates(t *testing.T) {
	secrets, err := deploy.NewSecrets()
	if err != nil {
		t.Fatal(err)
	}
	saved := "\ufeff" + strings.ReplaceAll(secrets.CA.Certificate+secrets.CA.Key, "\n", "\r\n")
	if got, err := readCertificates("--s3-ca", writeFile(t, saved)); err != nil || got != secrets.CA.Certificate {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusalsComeBeforeAnyCall(t *testing.T) {
	t.Setenv("KUBECONFIG", writeFile(t, "contexts: [{name: staging, context: {cluster: none}}]"))
	const registry = "registry.example/space"
	for says, options := range map[string]mode.Kubernetes{
		"--context NAME":     {Registry: registry},
		"--registry":         {Context: "staging"},
		"not a repository":   {Context: "staging", Registry: "space"},
		`["staging"]`:        {Context: "prod", Registry: registry},
		"--namespace":        {Context: "staging", Registry: registry, Namespace: "A/b"},
		"SPACE_DATABASE_URL": {Context: "staging", Registry: registry, DatabaseURL: "postgres://u:hidden@host/db"},
		"no certificate":     {Context: "staging", Registry: registry, DatabaseCA: writeFile(t, "text")},
	} {
		_, err := Mode{Files: home.Home{Dir: t.TempDir()}}.Plan(t.Context(), t.TempDir(), home.Record{}, mode.Options{Kubernetes: options})
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("want an error about %s, got %v", says, err)
		}
	}
}

func TestOnlyAnEngineWithoutDataCanMove(t *testing.T) {
	was := deploy.Settings{S3: deploy.S3{Bucket: "s3://one"}}
	for _, next := range []deploy.Settings{{S3: deploy.S3{Bucket: "s3://two"}},
		{S3: was.S3, Database: deploy.Database{URL: "postgres://db"}}} {
		for _, hasData := range []bool{false, true} {
			if err := checkMove(deploy.State{Settings: was, HasData: hasData}, next); (err != nil) != hasData {
				t.Errorf("%+v, with data %v: %v", next, hasData, err)
			}
		}
	}
}
