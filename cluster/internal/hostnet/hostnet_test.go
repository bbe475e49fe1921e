package hostnet

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

// withTools makes a PATH of nothing but these scripts.
func withTools(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	t.Setenv(debian.MirrorEnv, "http://debian.test/debian")
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "SSL_CERT_FILE"} {
		t.Setenv(name, "")
	}
}

func survey(t *testing.T, cache string, mode engine.Mode, base ...engine.Mirror) (mirrors, notices []string) {
	network, notices, err := Discover(t.Context(), home.User{UID: os.Geteuid(), GID: os.Getegid()},
		cache).Finish(home.Record{Mode: mode}, base)
	if err != nil {
		t.Fatal(err)
	}
	for _, mirror := range network.Mirrors {
		mirrors = append(mirrors, string(mirror.Use)+" "+mirror.URL)
	}
	return mirrors, notices
}

func TestMirrorsComeFromTheTools(t *testing.T) {
	var fetched atomic.Int32
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetched.Add(1)
		_, _ = fmt.Fprint(w, `<a href="https://files.test/packages/ab/pip-1.whl#sha256=0">`)
	}))
	defer index.Close()
	withTools(t, map[string]string{
		"apt-get": `echo 'B|https://me:secret@b.test/apt/'; echo 'A|http://a.test/'; echo 'A|http://a.test/'; echo '|file:/srv/'`,
		"pip3": `case $1 in config) printf '%s\n' "global.extra-index-url='\nhttps://token@x.test/simple\nhttps://y.test/?key=secret'";;
			*) echo "-i, --index-url <url>  Base URL (default"; echo "   ` + index.URL + `/simple). More";; esac`,
		"go": `echo 'https://z.test|go.test/mod,direct'; echo sums.test+abc`,
	})
	onHost := "pip " + strings.Replace(index.URL, loopback, engine.HostName, 1) + "/simple"
	want := []string{
		"apt http://a.test", "apt https://b.test/apt", "apt http://old.test/debian", "debian http://debian.test/debian",
		"files " + strings.Replace(index.URL, loopback, engine.HostName, 1) + "/pypi", "files https://files.test/packages", "files https://sums.test", "go https://z.test", "go https://go.test/mod",
		onHost, "pip-extra https://x.test/simple", "pip-extra https://y.test",
	}
	cache, base := t.TempDir(), engine.Mirror{Use: engine.MirrorDebian, URL: "http://old.test/debian"}
	for range 2 {
		if got, notices := survey(t, cache, engine.ModeDirect, base); !reflect.DeepEqual(got, want) || notices != nil {
			t.Errorf("got %q and the notices %q, want %q", got, notices, want)
		}
	}
	if got, notices := survey(t, cache, engine.ModeKind, base); slices.Contains(got, onHost) || len(notices) != 2 {
		t.Errorf("for pods got %q and the notices %q", got, notices)
	}
	if fetched.Load() != 1 {
		t.Errorf("the index was fetched %d times", fetched.Load())
	}
}

func TestAFailingToolKeepsItsLastAnswer(t *testing.T) {
	cache := t.TempDir()
	withTools(t, map[string]string{"go": "echo https://go.test; echo off"})
	want, _ := survey(t, cache, engine.ModeDirect)
	withTools(t, map[string]string{"go": "exit 1"})
	if got, notices := survey(t, cache, engine.ModeDirect); len(got) != 2 || !reflect.DeepEqual(got, want) || len(notices) != 1 {
		t.Errorf("got %q and the notices %q, want %q", got, notices, want)
	}
	withTools(t, nil)
	if got, notices := survey(t, cache, engine.ModeDirect); len(got) != 1 || notices != nil {
		t.Errorf("without tools got %q and the notices %q", got, notices)
	}
}

func TestAToolIsAskedAgainOnlyAfterAChange(t *testing.T) {
	cache, settings, asked := t.TempDir(), filepath.Join(t.TempDir(), "env"), filepath.Join(t.TempDir(), "asked")
	withTools(t, map[string]string{"go": `printf x >>` + asked + `; read -r proxy <"$GOENV"; echo "$proxy"`})
	t.Setenv("GOENV", settings)
	for i, proxy := range []string{"https://one.test", "https://another.test"} {
		if err := os.WriteFile(settings, []byte(proxy), 0o600); err != nil {
			t.Fatal(err)
		}
		survey(t, cache, engine.ModeDirect)
		got, _ := survey(t, cache, engine.ModeDirect)
		if times, _ := os.ReadFile(asked); !slices.Contains(got, "go "+proxy) || len(times) != i+1 {
			t.Errorf("got %q after %d questions", got, len(times))
		}
	}
}

func TestWhereAnIndexKeepsItsFiles(t *testing.T) {
	const index = "https://index.test/repository/python/simple"
	at, _ := url.Parse(index + "/pip/")
	for link, want := range map[string]string{
		"pip-1.whl":                        "",
		"../../packages/pip/1/pip-1.whl":   "https://index.test/repository/python/packages",
		"https://files.test/pip/pip-1.whl": "https://files.test",
		"//files.test/a/b/pip-1.tar.gz":    "https://files.test/a",
		"http://127.0.0.1:8080/pip-1.whl":  "",
		"file:///srv/pip-1.whl":            "",
		"mailto:pip-1.whl":                 "",
	} {
		got := ""
		for _, place := range samples["pip"].fileLocations(index, at, `<a href="`+link+`">`) {
			got += place.URL
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", link, got, want)
		}
	}
}

func TestMirrorsOfCargoMavenAndConda(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"dl": "https://crates.test/get/{crate}"}`)
	}))
	defer index.Close()
	withTools(t, map[string]string{"cargo": "exit 1", "mvn": "exit 1", "conda": `echo '{"channels": ["forge", "https://own.test/c"],
		"channel_alias": {"scheme": "https", "location": "conda.test/all", "name": ""}}'`})
	user := home.User{UID: os.Geteuid(), GID: os.Getegid(), Dir: t.TempDir()}
	t.Setenv("CARGO_HOME", "")
	for name, content := range map[string]string{
		".cargo/config.toml": "\ufeff[source.crates-io]\r\nreplace-with = 'ours'\r\n[registries.ours]\r\nindex = 'sparse+" + index.URL + "/'\r\n",
		".m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?><settings><mirrors>
			<mirror><mirrorOf>*,!central</mirrorOf><url>https://other.test</url></mirror>
			<mirror><mirrorOf>a, central</mirrorOf><url> https://me:secret@maven.test/repo/ </url></mirror></mirrors></settings>`,
	} {
		file := filepath.Join(user.Dir, name)
		if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	network, notices, err := Discover(t.Context(), user, t.TempDir()).Finish(home.Record{Mode: engine.ModeDirect}, nil)
	want := "[{cargo " + strings.Replace(index.URL, loopback, engine.HostName, 1) + "} {conda https://conda.test/all} " +
		"{debian http://debian.test/debian} {files https://crates.test/get} {files https://own.test/c} {maven https://maven.test/repo}]"
	if got := fmt.Sprint(network.Mirrors); got != want || notices != nil || err != nil {
		t.Errorf("got %s, %q and %v, want %s", got, notices, err, want)
	}
}
