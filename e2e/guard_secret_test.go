//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

const (
	secretName = "VAULT_KEY"
	// withKey is a curl command that sends the placeholder.
	withKey = curl + `-H "Authorization: Bearer $` + secretName + `" `
)

var secretValue = unique("value") + unique("")

func (g *guard) setSecret(t *testing.T, value string, flags ...string) {
	t.Helper()
	g.Pipe(t, value+"\n", append([]string{"secret", "set", secretName}, flags...)...).OK()
}

// useSecret makes a request with the placeholder, and checks which value the site got.
func (g *guard) useSecret(t *testing.T, path, want string) (page string) {
	t.Helper()
	page = g.rootIn(t, g.neighbour, withKey+"--include "+g.vault.URL()+path).OK()
	requests := g.vault.Requests()
	if !strings.HasSuffix(page, "[200]") || len(requests) == 0 {
		t.Fatalf("the request failed: %s", page)
	}
	h.Equal(t, "the header that the site got", requests[len(requests)-1].Get("Authorization"), "Bearer "+want)
	return page
}

// echo adds a page that quotes the request's credentials in a header and in its body, and returns its path.
func (g *guard) echo() string {
	path := unique("/echo")
	g.vault.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", "header: "+r.Header.Get("Authorization"))
		fmt.Fprint(w, "body: ", r.Header.Get("Authorization"))
	})
	return path
}

// audited reports whether the audit has a use of the secret there, or a refusal.
func (g *guard) audited(t *testing.T, host, path string, refused bool) bool {
	t.Helper()
	return slices.ContainsFunc(h.Decode[[]engine.SecretAuditRecord](t, g.Must(t, "secret", "audit", "--json")), func(r engine.SecretAuditRecord) bool {
		return r.Name == secretName && string(r.Sandbox) == g.neighbour.ID && r.Host == host && r.Path == path && (r.Refusal != "") == refused
	})
}

func (g *guard) injection(t *testing.T) {
	path := g.echo()
	page := g.useSecret(t, path, secretValue)
	h.Contains(t, page, "header: ", "body: ")
	h.Equal(t, "the use is audited", g.audited(t, g.vault.Name, path, false), true)
	for what, text := range map[string]string{
		"the echo":        page,
		"the placeholder": g.rootIn(t, g.neighbour, "printenv "+secretName).OK(),
		"the list":        g.Must(t, "secret", "ls", "--json"),
		"the audit":       g.Must(t, "secret", "audit", "--json"),
		"the sandbox":     g.Must(t, "inspect", g.neighbour.ID, "--json"),
		"the network log": g.Must(t, "net", "log", g.neighbour.ID, "--json"),
		"the engine log":  g.Must(t, "logs", "--engine"),
	} {
		if text == "" || strings.Contains(text, secretValue) {
			t.Errorf("%s is empty or has the value: %.500q", what, text)
		}
	}
}

func (g *guard) spellings(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, secretValue)
	h.Check(t, packer.Close())
	folder, hidden := unique("/spelled")+"/", strings.Repeat("*", len(secretValue)-4)
	pages := map[string]string{
		"plain": secretValue, "base64": base64.StdEncoding.EncodeToString([]byte("x" + secretValue)),
		"truncated": secretValue[:len(secretValue)-4] + "...", "gzip": packed.String(),
	}
	g.vault.HandleFunc(folder, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(pages[strings.TrimPrefix(r.URL.Path, folder)]))
	})
	fetch := func(page string) string { return g.rootIn(t, g.neighbour, withKey+g.vault.URL()+folder+page).OK() }
	h.Contains(t, fetch("base64"), hidden, "[200]")
	h.Equal(t, "the truncated value", fetch("truncated"), hidden+"...[200]")
	h.Equal(t, "a range", fetch("plain --range 2-5"), "****[206]")
	h.Contains(t, fetch("gzip"), "a gzip file that holds the secret", "[502]")
	h.Contains(t, g.Must(t, "net", "log", g.neighbour.ID),
		"mask   GET "+g.vault.Name+":443"+folder+"base64  (the secret "+secretName+" was masked in the reply's body)",
		"deny   GET "+g.vault.Name+":443"+folder+"gzip")
}

func (g *guard) ownCredential(t *testing.T) {
	path := unique("/history")
	g.vault.Serve(path, "text/plain", "last used: "+secretValue)
	page := g.rootIn(t, g.neighbour, curl+"-H 'Authorization: Bearer my-own' "+g.vault.URL()+path).OK()
	requests := g.vault.Requests()
	h.Equal(t, "the header that the site got", requests[len(requests)-1].Get("Authorization"), "Bearer my-own")
	h.Equal(t, "the page", page, "last used: "+strings.Repeat("*", len(secretValue))+"[200]")
	h.Equal(t, "a use is audited", g.audited(t, g.vault.Name, path, false), false)
}

func (g *guard) misdirection(t *testing.T) {
	other := g.net.Site("other")
	g.Must(t, "net", "allow", g.neighbour.ID, other.Name)
	g.allow(t, g.vault.Name)
	shown := "Bearer " + g.rootIn(t, g.neighbour, "printenv "+secretName).OK()
	before := len(g.vault.Requests())

	g.rootIn(t, g.neighbour, withKey+other.URL()+"/elsewhere").OK()
	h.Contains(t, g.rootIn(t, g.neighbour, withKey+"http://"+g.vault.Name+"/plain").Stdout, "in plain HTTP only to a bound port")
	g.greets(t, g.vault, curl+`-H "Authorization: $1" `+g.vault.URL(), shown) // from a sandbox that lacks the secret
	var got []string
	for _, header := range slices.Concat(other.Requests(), g.vault.Requests()[before:]) {
		got = append(got, header.Get("Authorization"))
	}
	h.Equal(t, "the headers that the sites got", got, []string{shown, shown})
	h.Equal(t, "the other host is audited", g.audited(t, other.Name, "/elsewhere", true), true)
	h.Equal(t, "plain HTTP is audited", g.audited(t, g.vault.Name, "/plain", true), true)
	g.useSecret(t, "/", secretValue)
}

func (g *guard) gitClone(t *testing.T) {
	g.vault.ServeGit(t, secretValue)
	clone := `git clone --quiet "https://git:$` + secretName + `@$1/repo" /tmp/repo; cat /tmp/repo/README`
	h.Equal(t, "the cloned file", g.rootIn(t, g.neighbour, clone, g.vault.Name).OK(), g.vault.Greeting())
}

func (g *guard) scan(t *testing.T) {
	// Both values are fetched, kept in memory and written to disk in the same way.
	planted := unique("planted") + unique("")
	g.vault.Serve("/planted", "text/plain", planted)
	g.rootIn(t, g.neighbour, withKey+`--include "$1$2" "$1/planted" | tee /dev/shm/kept >/var/kept; sync`, g.vault.URL(), g.echo()).OK()
	g.useSecret(t, "/", secretValue)

	host, vmm := g.Host(t), 0
	if h.InKind() {
		vmm = g.Cluster(t).VMM(g.neighbour)
	} else {
		vmm = host.VMM(g.neighbour)
	}
	login := base64.StdEncoding.EncodeToString([]byte("git:" + secretValue))
	h.Equal(t, "found in memory", host.FindInMemory(vmm, secretValue, login, planted), []string{planted})
	h.Equal(t, "found on disk", host.FindInJail(vmm, "disk", secretValue, login, planted), []string{planted})
	// The snapshot is older than the planted value.
	const banner = "Linux version"
	h.Equal(t, "found in the snapshot", host.FindInJail(vmm, "memory", secretValue, login, banner), []string{banner})
}

func (g *guard) inheritance(t *testing.T) {
	ofChild := *g
	ofChild.neighbour = g.Adopt(t, g.Must(t, "fork", g.neighbour.ID))
	ofChild.useSecret(t, "/forked", secretValue)
	g.Must(t, "suspend", ofChild.neighbour.ID)
	ofChild.useSecret(t, "/woken", secretValue)
	h.Equal(t, "the use is audited as the child's", ofChild.audited(t, g.vault.Name, "/forked", false), true)
}

func (g *guard) rotation(t *testing.T) {
	rotated := unique("rotated")
	g.setSecret(t, rotated)
	g.useSecret(t, "/", rotated)

	g.setSecret(t, rotated, "--rate", "2/d")
	before := len(g.vault.Requests())
	statuses := g.rootIn(t, g.neighbour, "for i in 1 2 3; do "+withKey+"-o /dev/null "+g.vault.URL()+"/limited; done").OK()
	h.Equal(t, "statuses", statuses, "[200][200][429]")
	h.Equal(t, "requests that the site got", len(g.vault.Requests())-before, 2)
	h.Equal(t, "the refusal is audited", g.audited(t, g.vault.Name, "/limited", true), true)
}

func (g *guard) newKeyAndBackup(t *testing.T) {
	h.Direct(t)
	key := func() string { return h.Run(t, "cat", filepath.Join(g.Home, "engine", "vault-key")).OK() }
	before := key()
	g.Must(t, append(h.UpArgs(), "--rotate-vault-key")...)
	h.Equal(t, "the key is the same", key() == before, false)
	g.useSecret(t, "/", secretValue)

	restored := *g
	restored.Engine = freshEngine(t)
	restored.Pipe(t, passphrase, "backup", "restore", backUp(t, g.Engine)).OK()
	restored.neighbour = restored.Adopt(t, g.neighbour.ID)
	restored.useSecret(t, "/", secretValue)
}
